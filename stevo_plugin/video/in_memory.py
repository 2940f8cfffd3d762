"""Reads what a model returns for a video: a file, its bytes, or frames in any usual layout and wrapper.

Tensors are recognised by their methods, so that torch is never imported.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from stevo_plugin.errors import VideoError
from stevo_plugin.text import one_line, some

_FORMS = "Give a video's path, a list of PIL images, or an array of frames x height x width x 3."
_PICTURE_FORMS = "Give an image's path, a PIL image, or an array of height x width x 3."
# Where pipelines put their video: diffusers, FastVideo, SGLang, vLLM-Omni, Gradio's client and others.
_VIDEO_FIELDS = ("frames", "video", "videos", "samples", "sample", "images", "video_path", "output_path")
_MOST_WRAPPERS = 4
_CHANNELS = (1, 3, 4)
# A decoder's output strays a little past its range. Further out, the values are on another scale.
_OVERSHOOT = 0.3


class NotFinite(VideoError):
    """The frames have the right form, and the model's numbers overflowed."""


@dataclass(frozen=True, eq=False)
class MemoryFrames:
    """A video's frames. Each becomes bytes, height x width x 3, only when it is asked for.

    They share the caller's memory where they can, so they must be used before the caller changes it.
    """

    _pictures: list[NDArray[Any]]
    lowest: float | None
    """The lowest value, if the pixels are floats."""
    signed: bool
    """The floats are read as running from -1 to 1, and not from 0 to 1."""

    def __len__(self) -> int:
        return len(self._pictures)

    def __iter__(self) -> Iterator[NDArray[np.uint8]]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> NDArray[np.uint8]:
        picture = self._pictures[index][..., :3]
        if self.lowest is not None:
            picture = self._as_bytes(picture)
        channels = picture.shape[2]
        if channels == 3 and picture.flags.c_contiguous:
            return picture.astype(np.uint8, copy=False)
        # A plane at a time is several times faster than one transposing copy.
        frame = np.empty((*picture.shape[:2], 3), np.uint8)
        for colour in range(3):
            frame[..., colour] = picture[..., colour if channels == 3 else 0]
        return frame

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        height, width = self._pictures[0].shape[:2]
        return width, height

    def as_signed(self) -> "MemoryFrames":
        """For a model that another video has shown to be signed. Bytes stay as they are."""
        return replace(self, signed=self.lowest is not None)

    def release(self) -> None:
        """Let go of the pixels now. A traceback may hold this object until the next garbage collection."""
        self._pictures.clear()

    def _as_bytes(self, picture: NDArray[Any]) -> NDArray[np.uint8]:
        scale, zero = (127.5, 127.5) if self.signed else (255.0, 0.0)
        levels: NDArray[np.float32] = np.multiply(picture, scale, dtype=np.float32)
        levels += zero + 0.5  # the half makes the cast round
        return levels.clip(0, 255, out=levels).astype(np.uint8)


ReturnedVideo = Path | bytes | MemoryFrames


def read_returned_video(returned: object) -> ReturnedVideo:
    """Raises VideoError. Floats are `signed` only if this video shows it, which a pale scene does not."""
    video = _unwrapped(returned)
    if isinstance(video, str | os.PathLike):
        return _existing_file(video)
    if isinstance(video, bytes | bytearray | memoryview):
        return bytes(video)
    pictures = _pictures_of(video)
    if len(pictures) == 1:
        raise VideoError("It returned one frame, and a video needs two or more.")
    return _frames_of(pictures)


def read_picture(given: object) -> Image.Image:
    """A copy, in RGB, of one picture in any layout that a frame may have. Raises VideoError."""
    if not _is_pixels(given):
        raise VideoError(f"It is {_described(given)}. {_PICTURE_FORMS}")
    pixels = _array(given)
    if pixels.ndim == 4 and len(pixels) == 1:
        pixels = pixels[0]
    if pixels.ndim == 2:
        pixels = pixels[..., np.newaxis]
    if pixels.ndim == 3 and pixels.shape[2] not in _CHANNELS:
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.ndim != 3 or pixels.shape[2] not in _CHANNELS or not pixels.size:
        raise VideoError(f"It has the shape {np.shape(_array(given))}. {_PICTURE_FORMS}")
    return Image.fromarray(_frames_of([pixels])[0]).copy()


def _frames_of(pictures: list[NDArray[Any]]) -> MemoryFrames:
    lowest = _checked_lowest(pictures)
    return MemoryFrames(pictures, lowest, signed=lowest is not None and lowest < -_OVERSHOOT)


def _unwrapped(returned: object) -> Any:
    for _ in range(_MOST_WRAPPERS):
        if _is_file(returned) or _is_pixels(returned):
            return returned
        if hasattr(returned, "getvalue"):  # a BytesIO
            return returned.getvalue()
        inner = _video_field(returned)
        if inner is None and isinstance(returned, list | tuple):
            inner = _video_member(returned)
        if inner is None:
            break
        returned = inner
    if isinstance(returned, Iterable) and not isinstance(returned, Mapping):
        return returned
    raise VideoError(f"It returned {_described(returned)}. {_FORMS}")


def _is_file(value: object) -> bool:
    return isinstance(value, str | os.PathLike | bytes | bytearray | memoryview)


def _is_pixels(value: object) -> bool:
    return isinstance(value, Image.Image) or hasattr(value, "__array__") or _is_tensor(value)


def _is_tensor(value: object) -> bool:
    return hasattr(value, "detach") and hasattr(value, "cpu")


def _video_field(wrapper: object) -> object:
    for name in _VIDEO_FIELDS:
        value = wrapper.get(name) if isinstance(wrapper, Mapping) else getattr(wrapper, name, None)
        is_empty = isinstance(value, list | tuple) and not value
        # `frames` can also be their count.
        if not (value is None or is_empty or isinstance(value, int | float) or callable(value)):
            return value
    return None


def _video_member(members: Sequence[object]) -> object:
    """The video in a batch of one, or in a tuple with its sound, rate or seed. None for a list of frames."""
    if len(members) == 1 and (_is_file(members[0]) or not _is_pixels(members[0])):
        return members[0]
    videos = [member for member in members if axes_of(member) >= 4]
    if not videos and isinstance(members, tuple):
        videos = [member for member in members if _is_file(member)]
    return videos[0] if len(videos) == 1 else None


def axes_of(value: Any) -> int:
    if isinstance(value, Image.Image):
        return 3
    if isinstance(value, list | tuple):
        return 1 + axes_of(value[0]) if value else 1
    return len(getattr(value, "shape", ()))


def _described(value: object) -> str:
    if value is None:
        return "None"
    fields = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    names = [str(name) for name in fields if not str(name).startswith("_")]
    kind = f"a {type(value).__name__}"
    return f"{kind} with {some(names, 8)}, but no `frames` or `video`" if names else kind


def _existing_file(returned: str | os.PathLike[str]) -> Path:
    path = Path(returned)
    if "://" in str(returned):
        raise VideoError("It returned an address. Download the video, and return its path or its bytes.")
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on an overlong name
        raise VideoError(f"It returned the folder {path}. {_FORMS}")
    if not (os.access(path, os.R_OK) and path.is_file()):
        raise VideoError(f"It returned {one_line(str(path), 300)}, which is not a file that can be read.")
    return path


def _pictures_of(video: Any) -> list[NDArray[Any]]:
    """Each is height x width x channels."""
    if _is_pixels(video):
        return _split(_array(video))
    # A generator may draw each frame in the same buffer.
    parts = [_array(part) if isinstance(video, Sequence) else _array(part).copy() for part in video]
    if not parts:
        raise VideoError(f"It returned no frames. {_FORMS}")
    if len(shapes := list(dict.fromkeys(part.shape for part in parts))) > 1:
        raise VideoError(f"Its frames differ in shape: {shapes[0]} and {shapes[1]}. {_FORMS}")
    if parts[0].ndim == 3 and parts[0].shape[2] in _CHANNELS:
        return parts
    return _split(np.stack(parts))


def _array(value: Any) -> NDArray[Any]:
    if isinstance(value, Image.Image):
        return np.asarray(value if value.mode == "RGB" else value.convert("RGB"))
    if isinstance(value, list | tuple):
        parts = [_array(part) for part in value]
        if len({part.shape for part in parts}) > 1:
            raise VideoError(f"It returned lists whose members differ in shape. {_FORMS}")
        return np.array(parts)
    array = np.asarray(_on_host(value))
    if array.dtype.name in ("bfloat16", "float16"):  # NumPy lacks the one, and is slow at the other
        return array.astype(np.float32)
    if array.dtype.kind not in "uif":
        what = f"values of type {array.dtype}" if _is_pixels(value) else f"a list of {type(value).__name__}"
        raise VideoError(f"It returned {what}, which are not pixels. {_FORMS}")
    return array


def _on_host(value: Any) -> Any:
    if _is_tensor(value):
        tensor = value.detach().cpu()
        if tensor.is_floating_point():
            tensor = tensor.float()
        return tensor.numpy() if hasattr(tensor, "numpy") else tensor
    if hasattr(value, "__cuda_array_interface__") and hasattr(value, "get"):  # CuPy
        return value.get()
    return value


def _split(pixels: NDArray[Any]) -> list[NDArray[Any]]:
    if pixels.size == 0:
        raise VideoError(f"It returned no frames. {_FORMS}")
    if pixels.ndim == 5:
        if len(pixels) > 1:
            raise VideoError(f"It returned a batch of {len(pixels)} videos. Return one.")
        pixels = pixels[0]
    return list(_channels_last(pixels))


def _channels_last(pixels: NDArray[Any]) -> NDArray[Any]:
    shape = pixels.shape
    if len(shape) == 3:
        if shape[2] in _CHANNELS or shape[0] == 3:
            raise VideoError(f"It returned one picture, of shape {shape}. {_FORMS}")
        return pixels[..., np.newaxis]
    if len(shape) == 4:
        # Of the axes that could hold the colours, one of three comes before one of grey or RGBA.
        for axis, sizes in ((3, _CHANNELS), (1, (3,)), (0, (3,)), (1, (1, 4))):
            if shape[axis] in sizes:
                return np.moveaxis(pixels, axis, 3)
    raise VideoError(f"It returned an array of shape {shape}, with no axis of colours. {_FORMS}")


def _checked_lowest(pictures: Sequence[NDArray[Any]]) -> float | None:
    """The lowest value of floats, or None for whole numbers. Refuses what fits no range."""
    kinds = {picture.dtype.kind == "f" for picture in pictures}
    if len(kinds) > 1:
        raise VideoError("Some of its frames are floats and others are bytes. Give all in one form.")
    if all(picture.dtype == np.uint8 for picture in pictures):
        return None
    extremes = np.array([(picture.min(), picture.max()) for picture in pictures], dtype=float)
    if not np.isfinite(extremes).all():
        raise NotFinite("Its frames hold NaN or infinity, as after an overflow in float16.")
    low, high = float(extremes.min()), float(extremes.max())
    are_floats = kinds.pop()
    if not are_floats and low >= 0 and high <= 255:
        return None
    # The same overshoot is twice as wide on the scale from -1 to 1.
    most = 1 + (2 * _OVERSHOOT if low < -_OVERSHOOT else _OVERSHOOT)
    if are_floats and -most <= low and high <= most:
        return low
    raise VideoError(
        f"Its {pictures[0].dtype} values run from {low:.3g} to {high:.3g}. Give bytes, or floats from 0 to 1 "
        "or from -1 to 1. Divide floats that run to 255 by 255, and decode latents."
    )
