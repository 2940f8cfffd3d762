"""Finds a video that is made of panes: the initial frame beside the result, or a grid of results.

A judge would take the panes for one scene, in which the subject is never hidden.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, nullcontext
from functools import cache, partial
from itertools import pairwise, product
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageChops, ImageFilter, ImageOps

from stevo_plugin.video.clip import MemoryClip
from stevo_plugin.video.frames import Timed, timed_frames, upright
from stevo_plugin.video.seams import (
    CLEAR_SEAM,
    FAINT_SEAM,
    MOST_SEAMS,
    RIM,
    is_lasting_seam,
    seam_shares,
    seams_in,
    share_near,
)
from stevo_plugin.video.signals.pictures import VISIBLE, Floats

Box = tuple[int, int, int, int]
Samples = Callable[[], Sequence[Image.Image]]
"""Gives pictures from all through a video, its first included. That costs a decode, so it is asked last."""

_SIDE = 384
_THUMBNAIL = (24, 16)
_MOST_PANES = 6
"""Along one side."""
_SMALLEST_GRID = 128
"""Pixels along the longer side. In a smaller picture, halves and seams match by chance."""
_SAME = 0.9
"""The likeness from which two thumbnails show the same picture."""
_CLEARLY = 0.05
_RECOGNISED = 0.8
"""The likeness from which a whole frame is the initial frame, cropped or redrawn."""
_FLAT = 6.0
"""The deviation, in levels, below which a pane shows nothing: it is a bar."""
_LARGEST_LOGO = 0.2
"""As a share of a bar."""
_BLURRED = 0.4
"""Of a pane's detail. What has less on both sides of it only fills the frame."""
_SAMPLE_STEP, _SAMPLED_SECONDS = 0.5, 10
_MOVED = 3 * _FLAT
_ANY_CROP = (0.0, 0.25, 0.5, 0.75, 1.0)
"""Where a crop may lie, from one edge of the frame to the other."""

_FIX = "A judge would take the panes for one scene. Save each result alone, in a video of its own."
_HOLDS_INITIAL_FRAME = (
    f"The video has several panes, side by side or in a grid, and its initial frame is one of them. {_FIX}"
)
_GRID = f"The video is a grid of several panes, side by side or stacked. {_FIX}"


def picture_of(frame: av.VideoFrame) -> Image.Image:
    return upright(frame, longest_side=_SIDE)


def looks_split(picture: Image.Image) -> bool:
    """A cheap test that passes many whole pictures too, such as one with a door frame in it."""
    if min(picture.size) < _THUMBNAIL[0]:
        return False
    if max(picture.size) >= 2 * min(picture.size):
        return True
    return any(seams_in(seam_shares(each)) or _repeats(each) for each in (picture, _transposed(picture)))


def pane_fault(video: Path | MemoryClip, initial_frame: Path | Image.Image | None) -> str | None:
    """For a video that `looks_split`: why it cannot be judged, or None if it is one picture after all."""
    with _frames_of(video) as frames:
        picture = picture_of(next(frames)[2])
    return pane_fault_in(picture, _opened(initial_frame), cache(partial(_samples_of, video)))


def pane_fault_in(picture: Image.Image, initial_frame: Image.Image | None, samples: Samples) -> str | None:
    """`picture` is the video's first frame, from `picture_of`."""
    if initial_frame is not None:
        as_a_whole = _likeness_to_frame(picture, initial_frame, _ANY_CROP)
        if as_a_whole < _SAME:
            as_a_whole = max(as_a_whole, _likeness_to_frame(_without_bars(picture), initial_frame, _ANY_CROP))
        if as_a_whole >= _SAME:
            return None
        least = max(_SAME, as_a_whole + _CLEARLY)
        for box in _panes(picture):
            if _likeness_to_frame(picture.crop(box), initial_frame) >= least and _is_a_pane(box, samples()):
                return _HOLDS_INITIAL_FRAME
        if as_a_whole >= _RECOGNISED:
            return None
    if not _is_grid(picture, samples):
        return None
    scene_is_a_grid = initial_frame is not None and _is_grid(initial_frame, lambda: [initial_frame])
    return None if scene_is_a_grid else _GRID


def _frames_of(video: Path | MemoryClip) -> closing[Generator[Timed, None, None]]:
    return closing(timed_frames(video) if isinstance(video, Path) else video.timed_frames())


def _samples_of(video: Path | MemoryClip) -> list[Image.Image]:
    samples: list[Image.Image] = []
    with _frames_of(video) as frames:
        for time, _, frame in frames:
            if time > _SAMPLED_SECONDS:
                break
            if not samples:
                samples.append(picture_of(frame))
            elif time >= len(samples) * _SAMPLE_STEP:
                samples.append(picture_of(frame).resize(samples[0].size))  # a stream can change its size
    return samples


def _is_a_pane(box: Box, samples: Sequence[Image.Image]) -> bool:
    """An outpainted video holds its initial frame too, but as a part of its one scene."""
    first = samples[0]
    if _repeats(first) or _repeats(_transposed(first)):
        return True
    if _largest_change(samples, box) < _FLAT and _largest_change(samples) > _MOVED:
        return True  # a still picture beside a video
    left, top, right, bottom = box
    columns, rows = {left, right} - {0, first.width}, {top, bottom} - {0, first.height}
    turned = [_transposed(each) for each in samples]
    return any(is_lasting_seam(samples, column) for column in columns) or any(
        is_lasting_seam(turned, row) for row in rows
    )


def _largest_change(samples: Sequence[Image.Image], box: Box | None = None) -> float:
    """In levels. A box is taken without its rim, which may belong to the next pane."""
    if box is not None:
        left, top, right, bottom = box
        across, down = (right - left) // 8, (bottom - top) // 8
        box = left + across, top + down, right - across, bottom - down
    thumbnails = [np.asarray(each.resize(_THUMBNAIL, Image.Resampling.BOX, box)) for each in samples]
    return float(np.ptp(thumbnails, axis=0).max())


def _is_grid(picture: Image.Image, samples: Samples) -> bool:
    if max(picture.size) < _SMALLEST_GRID:
        return False
    return bool(_repeats(picture) or _repeats(_transposed(picture))) or _is_ruled(picture, samples)


def _opened(source: Path | Image.Image | None) -> Image.Image | None:
    """None also for a damaged one, which is an error only of the items that need it."""
    if source is None:
        return None
    try:
        with Image.open(source) if isinstance(source, Path) else nullcontext(source) as image:
            picture = ImageOps.exif_transpose(image).convert("RGB")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return None
    picture.thumbnail((_SIDE, _SIDE))
    return picture


def _without_bars(picture: Image.Image) -> Image.Image:
    bar = Image.new("RGB", picture.size, picture.getpixel((0, 0)))
    content = ImageChops.difference(picture, bar).point(lambda level: 255 if level > VISIBLE else 0)
    return picture.crop(content.getbbox())


def _transposed(picture: Image.Image) -> Image.Image:
    return picture.transpose(Image.Transpose.TRANSPOSE)


def _thumbnail(picture: Image.Image, box: tuple[float, float, float, float] | None = None) -> Floats:
    """Without its mean colour."""
    pixels = np.asarray(picture.resize(_THUMBNAIL, Image.Resampling.BOX, box), np.float32)
    centred: Floats = pixels - pixels.mean(axis=(0, 1))
    return centred


def _likeness(one: Floats, other: Floats) -> float:
    """1 for equal thumbnails, and about 0 for unrelated or flat ones."""
    if min(one.std(), other.std()) < _FLAT:
        return 0.0
    return float(2 * (one * other).sum() / ((one**2).sum() + (other**2).sum()))


def _likeness_to_frame(picture: Image.Image, frame: Image.Image, crops: Sequence[float] = (0.5,)) -> float:
    """A model may stretch the frame to its own shape, or crop it."""
    shown = _thumbnail(picture)
    scale = min(frame.width / picture.width, frame.height / picture.height)
    width, height = min(frame.width, scale * picture.width), min(frame.height, scale * picture.height)
    best = _likeness(shown, _thumbnail(frame))
    for place in crops:
        left, top = place * (frame.width - width), place * (frame.height - height)
        box = left, top, min(frame.width, left + width), min(frame.height, top + height)
        best = max(best, _likeness(shown, _thumbnail(frame, box)))
    return best


def _even_parts(width: int, count: int) -> list[tuple[int, int]]:
    return list(pairwise(round(width * number / count) for number in range(count + 1)))


def _repeats(picture: Image.Image) -> int:
    """How many times the picture repeats from left to right; 0 if it does not.

    Results made from one initial frame all start alike. Stripes and skies look alike at other shifts too.
    """
    for count in range(_MOST_PANES, 1, -1):
        width = picture.width // count
        if width < _THUMBNAIL[0]:
            continue
        lefts = [picture.width * number // count for number in range(1, count)]
        if _likeness_when_shifted(picture, width, lefts[0]) < _SAME:
            continue
        at_panes = min(_likeness_when_shifted(picture, width, left) for left in lefts)
        between = max(_likeness_when_shifted(picture, width, width * eighths // 8) for eighths in range(2, 7))
        if at_panes >= _SAME and 1 - between > max(_CLEARLY, 4 * (1 - at_panes)):
            return count
    return 0


def _likeness_when_shifted(picture: Image.Image, width: int, shift: int) -> float:
    first = _thumbnail(picture, (0, 0, width, picture.height))
    return _likeness(first, _thumbnail(picture, (shift, 0, shift + width, picture.height)))


def _is_ruled(picture: Image.Image, samples: Samples) -> bool:
    """Whether clear seams divide it into equal rows and columns, of panes that each show something."""
    columns, rows = _ruled_columns(picture), _ruled_columns(_transposed(picture))
    if not columns or not rows:
        return False
    bands = [picture.crop((0, top + RIM, picture.width, bottom - RIM)) for top, bottom in rows]
    if not all(_shows_something(band, column) for band in bands for column in columns):
        return False
    return any(is_lasting_seam(samples(), left) for left, _ in columns[1:])


def _ruled_columns(picture: Image.Image) -> list[tuple[int, int]]:
    seams = seams_in(seam_shares(picture), CLEAR_SEAM)
    for count in range(MOST_SEAMS + 1, 1, -1):
        parts = _even_parts(picture.width, count)
        if all(any(abs(seam - left) <= RIM for seam in seams) for left, _ in parts[1:]):
            return parts if picture.width / count > 4 * RIM else []
    return []


def _shows_something(picture: Image.Image, columns: tuple[int, int]) -> bool:
    """A bar does not, even with a logo or a caption on it."""
    pixels = _thumbnail(picture, _inside(picture, columns))
    deviations = np.abs(pixels - np.median(pixels, axis=(0, 1))).max(axis=2)
    return bool(np.quantile(deviations, 1 - _LARGEST_LOGO) >= _FLAT)


def _detail(picture: Image.Image, columns: tuple[int, int]) -> float:
    part = picture.crop(_inside(picture, columns)).convert("L")
    return float(np.asarray(ImageChops.difference(part, part.filter(ImageFilter.BoxBlur(2)))).mean())


def _inside(picture: Image.Image, columns: tuple[int, int]) -> Box:
    """Without the rim, which may belong to the next pane."""
    left, right = columns
    rim = (right - left) // 8
    return left + rim, 0, right - rim, picture.height


def _panes(picture: Image.Image) -> Iterator[Box]:
    """Every part that may be a pane, where another of at least half its size lies beside it."""
    columns, rows = _spans(picture), _spans(_transposed(picture))
    for (left, right), (top, bottom) in product(columns, rows):
        if (right - left, bottom - top) != picture.size:
            yield left, top, right, bottom


def _spans(picture: Image.Image) -> set[tuple[int, int]]:
    """A pane may hold straight edges of its own, so it can reach across several seams."""
    width, shares = picture.width, seam_shares(picture)
    seams, middle = set(seams_in(shares)), width // 2
    if share_near(shares, middle) >= FAINT_SEAM:
        seams.add(middle)
    spans = {(0, width), *_even_parts(width, _repeats(picture) or 1)}
    for left, right in product([0, *seams], [*seams, width]):
        if right <= left:
            continue
        sides = [side for side in ((0, left), (right, width)) if side[1] - side[0] >= (right - left) / 2]
        if not any(_shows_something(picture, side) for side in sides):
            continue
        is_between_fills = len(sides) == 2 and all(
            _detail(picture, side) < _BLURRED * _detail(picture, (left, right)) for side in sides
        )
        if not is_between_fills:
            spans.add((left, right))
    return spans
