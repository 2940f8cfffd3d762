"""Errors that are shown to the user as one message, with no traceback, and the exit codes."""

from enum import IntEnum

from stevo_plugin.redaction import redact


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    INTERRUPTED = 2
    CRASHED = 3
    USAGE = 4
    INCOMPLETE = 10
    INCONCLUSIVE = 11


class StevoError(Exception):
    """The message names the cause and the fix."""


class SetupError(StevoError):
    """Wrong use or set-up, found before any work is done."""


class FolderInUse(SetupError):
    """A run folder holds the results of other videos."""


class VideoError(StevoError):
    """A video is absent, damaged or past a limit."""


class StorageError(StevoError):
    """A result could not be written. The files that were there before are whole."""


def failure_text(error: BaseException) -> str:
    """A sentence for a report. It holds no key, which a service may quote back in its error."""
    text = redact(str(error).strip())
    if not text.endswith((".", "?", "!")):
        text += "."
    ours = any(kind.__module__.startswith("stevo_plugin.") for kind in type(error).__mro__)
    return text if ours else f"{type(error).__name__}: {text}"
