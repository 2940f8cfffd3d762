"""Errors that are shown to the user as one message, with no traceback, and the exit codes."""

from enum import IntEnum


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    INTERRUPTED = 2
    USAGE = 4
    INCOMPLETE = 10
    INCONCLUSIVE = 11


class StevoError(Exception):
    """The message names the cause and the fix."""


class SetupError(StevoError):
    """Wrong use or set-up, found before any work is done."""


class VideoError(StevoError):
    """A video is absent, damaged or past a limit."""


class StorageError(StevoError):
    """A result could not be written. The files that were there before are whole."""
