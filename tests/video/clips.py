"""Tiny videos in any format. Each frame has a red top left corner and a grey patch that tells its number."""

from fractions import Fraction

import av
import numpy as np
from PIL import Image

from tests.support.samples import noise

FRAMES = 12
_OPTIONS = {
    "libx264": {"preset": "veryfast"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:pools=none:frame-threads=1"},
    "libvpx-vp9": {"cpu-used": "8", "deadline": "realtime", "crf": "20"},
    "libsvtav1": {"preset": "11", "svtav1-params": "lp=1"},
}


def picture(index, size):
    width, height = size
    pixels = noise(index, size)
    pixels[: height // 2, : width // 2] = (220, 30, 30)
    pixels[height // 2 :, width // 2 :] = 20 * index % 240
    return pixels


def number_of(image):
    return round(image.convert("L").getpixel((image.width * 3 // 4, image.height * 3 // 4)) / 20)


def write_clip(
    path,
    codec="libx264",
    *,
    pixels="yuv420p",
    size=(96, 64),
    times=None,
    rotation=0,
    mirrored=False,
    sound=0,
    muxer=None,
    **flags,
):
    """`times` are in milliseconds, `sound` is in seconds, and `flags` go to the muxer."""
    with av.open(str(path), "w", muxer, container_options=flags) as container:
        video = container.add_stream(codec, rate=10, options={"threads": "1", **_OPTIONS.get(codec, {})})
        video.width, video.height = size
        video.pix_fmt = pixels
        if times:
            video.codec_context.time_base = Fraction(1, 1000)
        if rotation or mirrored:
            video.set_display_rotation(rotation, hflip=mirrored)
        if sound:
            add_sound(container, "libopus" if path.suffix == ".webm" else "aac", sound)
        for index, time in enumerate(range(0, 100 * FRAMES, 100) if times is None else times):
            frame = av.VideoFrame.from_ndarray(picture(index, size), format="rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(video.encode(frame))
        container.mux(video.encode())
    return path


def write_gif(path):
    first, *rest = (Image.fromarray(picture(index, (96, 64))) for index in range(FRAMES))
    first.save(path, save_all=True, append_images=rest, duration=100)
    return path


def add_sound(container, codec, seconds):
    audio = container.add_stream(codec, rate=8000, layout="mono")
    silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * seconds), np.float32), "fltp", "mono")
    silence.sample_rate, silence.pts = 8000, 0
    container.mux([*audio.encode(silence), *audio.encode()])


def packet_spans(path):
    """Where each video packet starts in the file, and its size."""
    with av.open(str(path)) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]
