"""Users' names as file names."""

import hashlib
import re

_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|\ud800-\udfff]|^\.')
_LONGEST = 150


def file_name(name: str) -> str:
    """`name` itself where that is one plain path component, otherwise a safe name that no other maps to."""
    encoded = name.encode(errors="backslashreplace")
    if name and len(encoded) <= _LONGEST and not _UNSAFE.search(name):
        return name
    readable = _UNSAFE.sub("-", name).encode()[:_LONGEST].decode(errors="ignore")
    return f"{readable}-{hashlib.sha256(encoded).hexdigest()[:8]}"
