"""Tiny clips of a ball in front of a mottled wall, filmed in different ways."""

from functools import cache

import av
import numpy as np
from PIL import Image

from stevo_plugin.video.clip import MemoryClip
from stevo_plugin.video.in_memory import read_returned_video
from stevo_plugin.video.measure import measure

WIDTH, HEIGHT, FPS, SECONDS = 128, 72, 10, 5
_Y, _X = np.mgrid[:HEIGHT, :WIDTH]


@cache
def wall(seed=0):
    """Five frames wide."""
    blots = np.random.default_rng(seed).integers(60, 220, (HEIGHT // 6, 5 * WIDTH // 6, 3), dtype=np.uint8)
    return Image.fromarray(blots).resize((5 * WIDTH, HEIGHT), Image.Resampling.BICUBIC)


@cache
def _wall_within(box, seed):
    return np.asarray(wall(seed).resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR, box))


def scene(clock, *, turn=0.0, zoom=1.0, seed=0, ball_at=None):
    """The ball rolls to the right as `clock` runs. `turn` is in frame widths."""
    centre, half_width, half_height = (2.5 + turn) * WIDTH, WIDTH / 2 / zoom, HEIGHT / 2 / zoom
    box = (centre - half_width, HEIGHT / 2 - half_height, centre + half_width, HEIGHT / 2 + half_height)
    picture = _wall_within(box, seed).astype(float)
    x = WIDTH / 2 + zoom * (8 * clock - 20 - turn * WIDTH) if ball_at is None else ball_at
    near = abs(_X[0] - x) < 11 * zoom
    ball = (11 * zoom - np.hypot(_X[:, near] - x, _Y[:, near] - HEIGHT / 2)).clip(0, 1)[..., None]
    picture[:, near] = picture[:, near] * (1 - ball) + ball * (250, 20, 20)
    return picture


def hiding(time, start=2.0, end=3.2, transition=0.5):
    """0 in plain view, and 1 from `start` to `end`."""
    part = np.clip(min(time - start, end - time) / transition + 1, 0, 1)
    return part * part * (3 - 2 * part)


def darkened(picture, amount, *, floor=(0.02, 0.02, 0.02)):
    return picture * (1 - amount + amount * np.array(floor))


def blocked(picture, amount, *, size=(1.0, 1.0), side=(0, 1), colour=(175, 135, 90)):
    """A sheet with folds slides from `side` to the centre."""
    across = _X[:1] - WIDTH / 2 - side[0] * (1 - amount) * WIDTH * (1 + size[0]) / 2 + 0.5
    down = _Y[:, :1] - HEIGHT / 2 - side[1] * (1 - amount) * HEIGHT * (1 + size[1]) / 2 + 0.5
    covered = (abs(across) < size[0] * WIDTH / 2) & (abs(down) < size[1] * HEIGHT / 2)
    return np.where(covered[..., None], (1 + 0.12 * np.sin(across / 2.3))[..., None] * colour, picture)


def curtained(picture, amount, *, width=1.0):
    """Red velvet with deep, wide folds drops from above."""
    covered = (abs(_X - WIDTH / 2 + 0.5) < width * WIDTH / 2) & (amount * HEIGHT > _Y)
    return np.where(covered[..., None], np.exp(0.7 * np.sin(_X / 4.5))[..., None] * (110, 15, 25), picture)


def disc(picture, radius, colour):
    """In the centre of the frame."""
    return np.where((np.hypot(_X - WIDTH / 2, _Y - HEIGHT / 2) < radius)[..., None], colour, picture)


def filled(picture, level, opacity=1.0):
    """A liquid in a vessel that reaches past the bottom of the frame."""
    inside = opacity * (abs(_X - WIDTH / 2) < 0.3 * WIDTH) * (_Y - (1 - level) * HEIGHT).clip(0, 1)
    return picture + inside[..., None] * ((60, 30, 110) - picture)


def heaped(picture, level):
    """A mound of foam rises from below the frame."""
    top = HEIGHT * (1 - level * (1 - ((_X - WIDTH / 2) / (0.45 * WIDTH)) ** 2))
    return np.where((top < _Y)[..., None], (245, 235, 205), picture)


def hidden_by(how, clock, amount):
    if how == "pan":
        return scene(clock, turn=1.1 * amount)
    return {"darkness": darkened, "blocker": blocked}[how](scene(clock), amount)


def write_clip(
    path, picture_at, *, seconds=SECONDS, times=None, codec="libx264", pixels="yuv420p", size=None
):
    times = [index / FPS for index in range(round(seconds * FPS))] if times is None else times
    with av.open(str(path), "w") as container:
        options = {"preset": "ultrafast", "crf": "18", "threads": "1"} if codec == "libx264" else {}
        stream = container.add_stream(codec, rate=100, options=options)
        stream.pix_fmt = pixels
        stream.width, stream.height = size or (WIDTH, HEIGHT)
        for time in times:
            frame = av.VideoFrame.from_ndarray(picture_at(time).clip(0, 255).astype(np.uint8), format="rgb24")
            frame.pts = round(time * 100)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def measure_frames(frames, fps):
    return measure(MemoryClip(read_returned_video(frames), fps).timed_frames())
