"""Models that run in this process and thread: a user's Python function, and the demo's simulations."""

import inspect
import os
import shutil
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from generation.stevo_generation.collector import VideoCollector
from generation.stevo_generation.lengths import frames_ordered
from generation.stevo_generation.models import FunctionModel, PythonModel, SimulatedModel
from generation.stevo_generation.orders import Order
from generation.stevo_generation.rate_limit import RateLimit
from generation.stevo_generation.records import now
from generation.stevo_generation.runners.in_turn import ModelFault, make_in_turn
from stevo_plugin.benchmark.task import Task
from stevo_plugin.clock import Clock
from stevo_plugin.errors import SetupError, VideoError
from stevo_plugin.probes.simulated import can_simulate, simulate_video
from stevo_plugin.redaction import redact
from stevo_plugin.storage import staged
from stevo_plugin.text import one_line

_RETURN = "Return a video's path, a list of PIL images, or an array of frames x height x width x 3."
_CHANNELS = (1, 3, 4)
# A decoder's output strays a little past 0 and 1. Further out, the values are on another scale.
_OVERSHOOT = 0.3
_ENCODER = {"crf": "17", "preset": "veryfast"}


@dataclass(frozen=True)
class VideoRequest:
    """What a model is asked for."""

    id: str
    prompt: str
    image: Path | None
    """The initial frame."""
    pose: str | None
    """For a camera model, such as `s-3, right-30, left-30`."""
    num_frames: int | None
    """The pose's length, or else the one that was set. None leaves it to the model."""
    seed: int
    checkpoint: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)


ModelFunction = Callable[[VideoRequest], object]


def why_not_a_model(function: object) -> str | None:
    if not callable(function):
        return f"is a {type(function).__name__}, not a function. Give one that takes a request."
    if any(map(inspect.iscoroutinefunction, (function, type(function).__call__))):
        return "is an async function. Give a plain one."
    try:
        inspect.signature(function).bind(None)
    except TypeError as error:
        return f"cannot be called with one request ({error}). Wrap it in a function that can."
    except ValueError:  # compiled code may state no signature
        pass
    return None


def entry_lacks(model: PythonModel) -> str | None:
    """Imports nothing of the model's, which may take minutes to load."""
    package = model.entry.partition(":")[0].partition(".")[0]
    paths = list(map(str, model.import_paths))
    if package in sys.modules or PathFinder.find_spec(package, paths) or find_spec(package):
        return None
    return (
        f"No module {package!r} is installed or in {' or '.join(paths)}. Correct `entry`, or set `repo_path`."
    )


def load_entry(model: PythonModel) -> ModelFunction:
    # The folders stay on the path, since a model may import more as it runs.
    sys.path[:0] = [str(path) for path in model.import_paths if str(path) not in sys.path]
    # Our modules are loaded, so the name that they are under can go to a `generation` package of the user's.
    if not getattr(sys.modules.get("generation"), "__file__", None):
        sys.modules.pop("generation", None)
    try:
        function: ModelFunction = resolve_name(model.entry)
    except (Exception, SystemExit) as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        cause = redact(f"{_described(error)} ({where.filename}, line {where.lineno})", *model.secrets())
        raise SetupError(f"Model {model.name!r}: cannot load {model.entry}. {cause}") from error
    if problem := why_not_a_model(function):
        raise SetupError(f"Model {model.name!r}: {model.entry} {problem}")
    return function


class FunctionRunner:
    def __init__(self, model: FunctionModel, load: Callable[[], ModelFunction], clock: Clock) -> None:
        self._model = model
        self._load = cache(load)
        self._limit = RateLimit(model.rpm_limit, clock)

    def run(self, orders: Sequence[Order], collector: VideoCollector) -> None:
        function = self._load()
        make_in_turn(orders, collector, lambda order: self._make(function, order, collector))

    def _make(self, function: ModelFunction, order: Order, collector: VideoCollector) -> ModelFault | None:
        model, output = self._model, collector.cleared_incoming(order)
        request = VideoRequest(
            id=order.id,
            prompt=order.recipe.full_prompt,
            image=order.task.frame,
            pose=order.recipe.pose,
            num_frames=frames_ordered(order, model),
            seed=model.seed if order.recipe.seed is None else order.recipe.seed,
            checkpoint=model.checkpoint,
            settings=deepcopy(model.settings),
        )
        self._limit.wait_for_turn()
        try:
            try:
                video = _file_or_frames(function(request))
            except VideoError:
                raise
            except Exception as error:  # not SystemExit, which is how a pre-empted job ends
                _log(error, collector.folder.log_path(order.id), collector)
                return ModelFault("raised", f"The model raised {_described(error)}", repr(error))
            _save(video, output, model.fps)
            collector.accept(order)
        except VideoError as error:
            return ModelFault("unusable_video", f"The model gave no usable video. {error}")
        output.unlink()
        return None


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().removesuffix('.')}.".replace(": .", ".")


def _log(error: BaseException, log: Path, collector: VideoCollector) -> None:
    with suppress(OSError):
        log.parent.mkdir(exist_ok=True)
        with log.open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(collector.redact(f"--- {now()}\n{''.join(traceback.format_exception(error))}"))


def _file_or_frames(result: Any) -> Path | bytes | list[NDArray[np.uint8]]:
    if isinstance(result, str | os.PathLike):
        return _existing_file(result)
    if isinstance(result, bytes | bytearray):
        return bytes(result)
    result = getattr(result, "frames", result)  # what a diffusers pipeline returns
    if isinstance(result, Mapping) or not (isinstance(result, Iterable) or hasattr(result, "__array__")):
        raise VideoError(
            f"It returned {'None' if result is None else f'a {type(result).__name__}'}. {_RETURN}"
        )
    pixels = _array(result)
    if pixels.size == 0:
        raise VideoError(f"It returned no frames. {_RETURN}")
    if pixels.ndim == 5 and len(pixels) > 1:
        raise VideoError(f"It returned a batch of {len(pixels)} videos. Return one.")
    pixels = _channels_last(pixels[0] if pixels.ndim == 5 else pixels)
    if len(pixels) == 1:
        raise VideoError("It returned one frame, and a video needs two or more.")
    return _as_bytes(pixels)


def _existing_file(result: str | os.PathLike[str]) -> Path:
    path = Path(result)
    if "://" in str(result):
        raise VideoError("It returned an address. Download the video, and return its path or its bytes.")
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on an overlong name
        raise VideoError(f"It returned the folder {path}. {_RETURN}")
    if not (os.access(path, os.R_OK) and path.is_file()):
        raise VideoError(f"It returned {one_line(str(path), 300)}, which is not a file that can be read.")
    return path


def _array(value: Any) -> NDArray[Any]:
    if isinstance(value, Image.Image):
        return np.asarray(value.convert("RGB"))
    if hasattr(value, "detach"):  # a torch tensor, perhaps on a GPU and of a type that NumPy lacks
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() else value
    if hasattr(value, "__array__") or isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        return np.asarray(value)
    # A generator may draw each frame in the same buffer.
    parts = [_array(each) if isinstance(value, Sequence) else _array(each).copy() for each in value]
    if len(shapes := list(dict.fromkeys(part.shape for part in parts))) > 1:
        raise VideoError(f"Its frames differ in shape: {shapes[0]} and {shapes[1]}. {_RETURN}")
    return np.array(parts)


def _channels_last(pixels: NDArray[Any]) -> NDArray[Any]:
    """Of the axes that could hold the colours, one of three comes before one of grey or RGBA."""
    shape = pixels.shape
    if pixels.dtype.kind not in "uif":
        raise VideoError(f"It returned values of type {pixels.dtype}, which are not pixels. {_RETURN}")
    if len(shape) == 3 and (shape[2] in _CHANNELS or shape[0] == 3):
        raise VideoError(f"It returned one picture, of shape {shape}. {_RETURN}")
    if len(shape) == 3:
        return pixels[..., np.newaxis]
    if len(shape) == 4:
        for axis, sizes in ((3, _CHANNELS), (1, (3,)), (0, (3,)), (1, (1, 4))):
            if shape[axis] in sizes:
                return np.moveaxis(pixels, axis, 3)
    raise VideoError(f"It returned an array of shape {shape}, with no axis of colours. {_RETURN}")


def _as_bytes(pixels: NDArray[Any]) -> list[NDArray[np.uint8]]:
    low, high = float(pixels.min()), float(pixels.max())
    if not np.isfinite([low, high]).all():
        raise VideoError("Its frames hold NaN or infinity, as after an overflow in float16.")
    floats = pixels.dtype.kind == "f"
    if low < (-_OVERSHOOT if floats else 0) or high > (1 + _OVERSHOOT if floats else 255):
        raise VideoError(
            f"Its {pixels.dtype} values run from {low:.3g} to {high:.3g}. Give bytes, or floats from 0 to 1: "
            "for -1 to 1 that is (x + 1) / 2, and for 0 to 255 it is x / 255."
        )
    colours = [0, 0, 0] if pixels.shape[3] == 1 else [0, 1, 2]
    scaled = (np.rint(frame.clip(0, 1) * np.float32(255)) if floats else frame for frame in pixels)
    return [frame[..., colours].astype(np.uint8) for frame in scaled]


def _save(video: Path | bytes | list[NDArray[np.uint8]], output: Path, fps: float) -> None:
    """The output gets its name last, so that a kill leaves nothing that could pass for a short video."""
    with staged(output) as draft:
        if isinstance(video, Path):
            shutil.copyfile(video, draft)
        elif isinstance(video, bytes):
            draft.write_bytes(video)
        else:
            _encode(video, draft, fps)
        draft.replace(output)


def _encode(frames: Sequence[NDArray[np.uint8]], path: Path, fps: float) -> None:
    height, width = frames[0].shape[:2]
    # H.264 as browsers play it has even sides, so an odd one gets its last row or column twice.
    padding = ((0, height % 2), (0, width % 2), (0, 0))
    try:
        with av.open(str(path), "w") as container:
            stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), _ENCODER)
            stream.width, stream.height = width + width % 2, height + height % 2
            for frame in frames:
                even = np.ascontiguousarray(np.pad(frame, padding, "edge"))
                container.mux(stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))
            container.mux(stream.encode())
    except av.FFmpegError as error:
        if isinstance(error, OSError):  # the disk's doing, not the model's
            raise
        raise VideoError(f"Its frames of {width}x{height} cannot be encoded ({error.strerror}).") from error


def simulation_lacks(tasks: Sequence[Task]) -> str | None:
    if tasks and all(map(can_simulate, tasks)):
        return None
    return "It draws only simulated tasks. Run `stevo demo`, then pass --tasks-root stevo-demo/tasks."


@dataclass(frozen=True)
class SimulatedRunner:
    model: SimulatedModel

    def run(self, orders: Sequence[Order], collector: VideoCollector) -> None:
        for order in orders:
            output = collector.cleared_incoming(order)
            simulate_video(order.task, output, behaviour=self.model.behaviour, seed=order.recipe.seed or 0)
            collector.accept(order)
            output.unlink()
