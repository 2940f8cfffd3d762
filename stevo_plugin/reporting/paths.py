"""Keeping this machine's folders out of text that may be published."""

import re

# A folder's name may have a few words, but punctuation before a space ends the path.
_FOLDER = r"""(?:[^\s/\\.:,;'"]+ ){0,4}[^\s/\\]+(?<!:)[/\\]+"""
_ROOT = r"""(?<![^\s'"`(\[=])(?:/|[A-Za-z]:[/\\]+)"""
# A server names a local model by its path, as in openai:/models/qwen.
_ROOT_AFTER_PROVIDER = r"(?<=[a-z]{2}:)/"
_FOLDERS = re.compile(rf"(?:{_ROOT}|{_ROOT_AFTER_PROVIDER})(?:{_FOLDER})+")


def without_folders(text: str) -> str:
    """It still names the files."""
    return _FOLDERS.sub("", text)
