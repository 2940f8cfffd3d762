"""The HTTP client under every SDK, which streams media into requests.

An SDK builds its JSON body in memory and copies it several times, on the event loop. With megabytes of
base64 in each of 64 calls, that takes gigabytes. So the SDK is given a short placeholder for each piece of
media, and the real bytes are encoded into the body as it is written to the socket.
"""

import asyncio
import base64
import math
import re
import uuid
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import httpx2

from stevo_plugin.judges.media_files import MediaFile, unreadable

Media = bytes | MediaFile

# A multiple of three, so that the base64 of the pieces is the base64 of the whole.
_PIECE = 3 * 64 * 1024
# Letters and digits, in groups of four: unchanged by decoding and encoding in either base64 alphabet.
_PREFIX = uuid.uuid4().hex
_PLACEHOLDER = re.compile(rf"{_PREFIX}(\d{{4}})".encode())

_attached: ContextVar[Sequence[Media]] = ContextVar("attached", default=())


def http_client() -> httpx2.AsyncClient:
    # The engine limits the calls in flight. The default pool would queue them again, and reconnect often.
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None, keepalive_expiry=30)
    return httpx2.AsyncClient(limits=limits, follow_redirects=True, event_hooks={"request": [_fill_in]})


@contextmanager
def attached(media: Sequence[Media]) -> Iterator[list[str]]:
    """Gives the text to pass to the SDK in place of each piece of media's base64, for this task's call."""
    token = _attached.set(media)
    try:
        yield [f"{_PREFIX}{index:04}" for index in range(len(media))]
    finally:
        _attached.reset(token)


async def _fill_in(request: httpx2.Request) -> None:
    media = _attached.get()
    if not media or isinstance(request.stream, _Body):
        return
    pieces = _PLACEHOLDER.split(request.content)
    if [int(index) for index in pieces[1::2]] != list(range(len(media))):
        raise RuntimeError("The SDK changed the placeholders of the media, so the request was not sent.")
    body = _Body(pieces[::2], media)
    request.stream = body
    request.headers["Content-Length"] = str(body.length)


class _Body(httpx2.AsyncByteStream):
    def __init__(self, texts: Sequence[bytes], media: Sequence[Media]) -> None:
        self._texts = texts
        self._media = media
        sizes = (len(each) if isinstance(each, bytes) else each.size for each in media)
        self.length = sum(map(len, texts)) + sum(4 * math.ceil(size / 3) for size in sizes)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for text, media in zip(self._texts, self._media, strict=False):
            if isinstance(media, bytes):
                yield text + base64.b64encode(media)
                continue
            yield text
            for offset in range(0, media.size, _PIECE):
                yield await asyncio.to_thread(_encoded_piece, media, offset)
        yield self._texts[-1]


def _encoded_piece(media: MediaFile, offset: int) -> bytes:
    with unreadable():
        return base64.b64encode(media.read(offset, _PIECE))
