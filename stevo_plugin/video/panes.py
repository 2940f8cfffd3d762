"""Finds a video that is made of panes: the initial frame beside the result, or a grid of results.

A judge would take the panes for one scene, in which the subject is never hidden.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from itertools import pairwise, product
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageChops, ImageFilter, ImageOps

from stevo_plugin.video.clip import MemoryClip
from stevo_plugin.video.frames import timed_frames, upright
from stevo_plugin.video.signals.pictures import VISIBLE, Floats

Box = tuple[int, int, int, int]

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
_EDGE = 8
"""Levels by which the two sides of a seam differ."""
_SEAM, _CLEAR_SEAM = 0.5, 0.65
"""Shares of a line's length along which they do."""
_FAINT_SEAM = 0.25
_LARGEST_LOGO = 0.2
"""As a share of a bar."""
_BLURRED = 0.4
"""Of a pane's detail. What has less on both sides of it only fills the frame."""
_MOST_SEAMS = 4
_RIM = 3
"""Pixels by which a seam may be out of place."""
_NARROWEST = 0.14
"""Of the frame."""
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
    return any(_seams(each) or _repeats(each) for each in (picture, _transposed(picture)))


def pane_fault(video: Path | MemoryClip, initial_frame: Path | Image.Image | None) -> str | None:
    """For a video that `looks_split`: why it cannot be judged, or None if it is one picture after all."""
    with closing(timed_frames(video) if isinstance(video, Path) else video.timed_frames()) as frames:
        picture = picture_of(next(frames)[2])
    return pane_fault_in(picture, _opened(initial_frame))


def pane_fault_in(picture: Image.Image, initial_frame: Image.Image | None) -> str | None:
    """`picture` is the video's first frame, from `picture_of`."""
    if initial_frame is not None:
        as_a_whole = max(
            _likeness_to_frame(each, initial_frame, _ANY_CROP) for each in (picture, _without_bars(picture))
        )
        if as_a_whole >= _SAME:
            return None
        as_a_pane = max((_likeness_to_frame(pane, initial_frame) for pane in _panes(picture)), default=0.0)
        if as_a_pane >= max(_SAME, as_a_whole + _CLEARLY):
            return _HOLDS_INITIAL_FRAME
        if as_a_whole >= _RECOGNISED:
            return None
    scene_is_a_grid = initial_frame is not None and _is_grid(initial_frame)
    return _GRID if _is_grid(picture) and not scene_is_a_grid else None


def _is_grid(picture: Image.Image) -> bool:
    if max(picture.size) < _SMALLEST_GRID:
        return False
    return bool(_repeats(picture) or _repeats(_transposed(picture))) or _is_ruled(picture)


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


def _thumbnail(picture: Image.Image, box: Box | None = None) -> Floats:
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
    cropped = [ImageOps.fit(frame, picture.size, centering=(place, place)) for place in crops]
    return max(_likeness(shown, _thumbnail(each)) for each in (frame, *cropped))


def _seam_shares(picture: Image.Image) -> Floats:
    """For each column, the share of the rows in which it is an edge that stands out from those beside it."""
    planes = np.stack([np.asarray(plane, np.int16) for plane in picture.split()])
    edges = np.abs(planes[..., 2:] - planes[..., :-2]).max(axis=0)
    padded = np.pad(edges, ((0, 0), (3, 3)))
    beside = padded[:, :-6] + padded[:, 6:]
    shares: Floats = np.pad((edges > np.maximum(_EDGE, beside)).mean(axis=0, dtype=np.float32), 1)
    return shares


def _seams(picture: Image.Image, least: float = _SEAM) -> list[int]:
    """The columns at which one pane may end and the next begin."""
    shares, apart = _seam_shares(picture), _NARROWEST * picture.width
    found = [0, picture.width]
    for column in np.argsort(-shares, kind="stable")[: (shares >= least).sum()].tolist():
        if all(abs(column - other) > apart for other in found):
            found.append(column)
    return sorted(found[2 : 2 + _MOST_SEAMS])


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


def _is_ruled(picture: Image.Image) -> bool:
    """Whether clear seams divide it into equal rows and columns, of panes that each show something."""
    columns, rows = _ruled_columns(picture), _ruled_columns(_transposed(picture))
    if not columns or not rows:
        return False
    bands = [picture.crop((0, top + _RIM, picture.width, bottom - _RIM)) for top, bottom in rows]
    return all(_shows_something(band, column) for band in bands for column in columns)


def _ruled_columns(picture: Image.Image) -> list[tuple[int, int]]:
    seams = _seams(picture, _CLEAR_SEAM)
    for count in range(_MOST_SEAMS + 1, 1, -1):
        parts = _even_parts(picture.width, count)
        if all(any(abs(seam - left) <= _RIM for seam in seams) for left, _ in parts[1:]):
            return parts if picture.width / count > 4 * _RIM else []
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


def _panes(picture: Image.Image) -> Iterator[Image.Image]:
    """Every part that may be a pane, where another of at least half its size lies beside it."""
    columns, rows = _spans(picture), _spans(_transposed(picture))
    for (left, right), (top, bottom) in product(columns, rows):
        if (right - left, bottom - top) != picture.size:
            yield picture.crop((left, top, right, bottom))


def _spans(picture: Image.Image) -> set[tuple[int, int]]:
    """A pane may hold straight edges of its own, so it can reach across several seams."""
    width = picture.width
    seams, middle = set(_seams(picture)), width // 2
    if _seam_shares(picture)[middle - _RIM : middle + _RIM + 1].max() >= _FAINT_SEAM:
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
