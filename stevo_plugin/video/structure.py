"""Checks a container's outline from its bytes.

FFmpeg plays whatever is left of a cut MKV, GIF or fragmented MP4, and reports no error.
"""

import os
import zlib
from pathlib import Path
from typing import BinaryIO

from stevo_plugin.errors import VideoError
from stevo_plugin.video.info import (
    CUT_SHORT,
    REPLACE_IT,
    ZERO_FILLED,
)

_BROKEN_CHAIN = f"The video is damaged: part of the file is filled with zeros or overwritten. {REPLACE_IT}"
_MEDIA_BOXES = (b"mdat", b"moov", b"moof")
_SEGMENT = 0x18538067
_CLUSTER = 0x1F43B675
_SIMPLE_BLOCK = 0xA3
_MOST_PARTS = 1_000_000


def check_structure(path: Path, container: str) -> None:
    """Raises VideoError. `container` is as in `VideoInfo`."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        if container in ("mp4", "mov"):
            _check_boxes(file, size)
        elif container in ("mkv", "webm"):
            _check_elements(file, size)
        elif container == "gif":
            _check_blocks(file)
        elif container == "apng":
            _check_chunks(file)
        elif container == "avi" and 8 + int.from_bytes(_read(file, 4, 4), "little") > size:
            raise VideoError(CUT_SHORT)


def _read(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)


def _check_boxes(file: BinaryIO, size: int) -> None:
    """ISO base media: a row of boxes, each a length and a name. Other data may follow them."""
    position, previous, fragmented = 0, b"", False
    for _ in range(_MOST_PARTS):
        header = _read(file, position, 16)
        length, name = int.from_bytes(header[:4]), header[4:8]
        if length == 1:
            length = int.from_bytes(header[8:])
        if fragmented and header and not any(header):
            raise VideoError(ZERO_FILLED if len(header) >= 4 else CUT_SHORT)
        if len(header) < 8 and (previous == b"moof" or (fragmented and header)):
            raise VideoError(CUT_SHORT)
        if name in _MEDIA_BOXES and position + length > size:
            raise VideoError(CUT_SHORT)
        if length < 8 or position + length > size:
            return
        position, previous, fragmented = position + length, name, fragmented or name == b"moof"


def _check_elements(file: BinaryIO, size: int) -> None:
    """Matroska: nested elements, each an id and a length. A live recording leaves the outer lengths open."""
    position, end = 0, size
    for _ in range(_MOST_PARTS):
        if position >= end:
            return
        header = _read(file, position, 12).ljust(12, b"\xff")
        id_width = 9 - header[0].bit_length()
        length_width = 9 - header[id_width].bit_length()
        if id_width > 8 or length_width > 8:
            raise VideoError(ZERO_FILLED)
        element = int.from_bytes(header[:id_width])
        unknown = (1 << 7 * length_width) - 1
        length = int.from_bytes(header[id_width : id_width + length_width]) & unknown
        position += id_width + length_width
        if position + (0 if length == unknown else length) > size:
            raise VideoError(CUT_SHORT)
        if element == _SIMPLE_BLOCK and _read(file, position, 1) == b"\0":  # its track number
            raise VideoError(ZERO_FILLED)
        if element == _SEGMENT and length != unknown:
            end = position + length
        if element not in (_SEGMENT, _CLUSTER):
            position += length


def _check_chunks(file: BinaryIO) -> None:
    """PNG: a row of chunks, each with a checksum, up to IEND."""
    size, name = file.seek(0, os.SEEK_END), b""
    file.seek(8)
    while name != b"IEND":
        length = int.from_bytes(file.read(4))
        if file.tell() + length + 8 > size:
            raise VideoError(CUT_SHORT)
        name = file.read(4)
        if zlib.crc32(name + file.read(length)) != int.from_bytes(file.read(4)):
            raise VideoError(_BROKEN_CHAIN)


def _check_blocks(file: BinaryIO) -> None:
    """GIF: pictures and extensions, each a chain of short blocks, up to a semicolon."""
    file.seek(13 + _palette_size(_read(file, 10, 1)))
    while (introducer := file.read(1)) != b";":
        if introducer == b",":
            file.seek(_palette_size(file.read(9)[8:]) + 1, os.SEEK_CUR)
        elif introducer == b"!":
            file.seek(1, os.SEEK_CUR)
        else:
            raise VideoError(_BROKEN_CHAIN if introducer else CUT_SHORT)
        while length := int.from_bytes(file.read(1)):
            file.seek(length, os.SEEK_CUR)


def _palette_size(flags: bytes) -> int:
    bits = int.from_bytes(flags)
    return 3 * 2 ** (bits % 8 + 1) if bits & 0x80 else 0
