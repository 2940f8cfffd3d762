"""What a full decode found out about a video. This module loads no video library."""

from dataclasses import dataclass

MAX_BYTES = 2 * 2**30


@dataclass(frozen=True)
class VideoInfo:
    container: str
    """By content, whatever the extension: mp4, mov, webm, mkv, gif or the demuxer's own name."""
    codec: str
    pixel_format: str
    width: int
    """As displayed, after rotation."""
    height: int
    rotation: int
    frames: int
    duration: float
    last_time: float
    """When the last frame is shown, in seconds after the first."""
    has_audio: bool
    size: int
