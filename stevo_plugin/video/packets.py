"""Finds, in a video's compressed packets, the damage that a decoder would conceal."""

from typing import Any

import av
from av.container import InputContainer

from stevo_plugin.errors import VideoError
from stevo_plugin.video.media import REPLACE_IT
from stevo_plugin.video.structure import CUT_SHORT, ZERO_FILLED

# In other codecs, raw video above all, a run of zeros is an ordinary picture.
_ENTROPY_CODED = ("h264", "hevc", "av1", "vp8", "vp9", "mpeg4")
# Even a black frame has only a few zeros in a row, unless an encoder pads its end.
_HOLE = bytes(256)
_CHANCE_ZEROS = 8
_SLACK_SECONDS = 0.25


def declared_seconds(container: InputContainer, stream: av.VideoStream) -> float | None:
    """The video's length by its header or, where that gives none, the longest stream's."""
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return container.duration / av.time_base if container.duration else None


class PacketAudit:
    """`add` every packet of the file in turn, then `finish`. Either raises VideoError."""

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self._container = container
        self._stream = stream
        self._codec = stream.codec_context.codec.canonical_name
        self._packets = 0
        self._end = 0.0
        self._latest_zeros = 0
        self._usual_zeros = 0

    def add(self, packet: "av.Packet[Any]") -> None:
        if not packet.size:
            return
        is_video = packet.stream is self._stream
        if packet.pts is not None and (is_video or not self._stream.duration):
            self._end = max(self._end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if not is_video:
            return
        self._packets += 1
        if packet.is_corrupt:
            raise VideoError(f"The video is damaged: a frame's data is incomplete. {REPLACE_IT}")
        if self._codec in _ENTROPY_CODED:
            self._look_for_zeros(bytes(packet))

    def finish(self) -> None:
        # Some encoders pad their packets with zeros. Damage is a last packet unlike all the others.
        if self._latest_zeros > 2 * self._usual_zeros + _CHANCE_ZEROS:
            raise VideoError(ZERO_FILLED)
        if self._packets < len(self._stream.index_entries):
            raise VideoError(CUT_SHORT)
        declared = declared_seconds(self._container, self._stream)
        last_frame_may_last = 2 * self._end / max(1, self._packets)
        if declared and self._end and declared - self._end > max(_SLACK_SECONDS, last_frame_may_last):
            raise VideoError(
                f"The video is cut short: it holds {self._end:.1f} s of {declared:.1f} s. {REPLACE_IT}"
            )

    def _look_for_zeros(self, data: bytes) -> None:
        content = data.rstrip(b"\0")
        if (not content and len(data) >= 4) or data.startswith(bytes(_CHANCE_ZEROS)) or _HOLE in content:
            raise VideoError(ZERO_FILLED)
        self._usual_zeros = max(self._usual_zeros, self._latest_zeros)
        self._latest_zeros = len(data) - len(content)
