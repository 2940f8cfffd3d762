"""Models that run in this process and thread: a user's Python function, and the demo's simulations."""

import inspect
import shutil
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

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
from stevo_plugin.video.convert import encode_frames
from stevo_plugin.video.in_memory import ReturnedVideo, read_returned_video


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
                video = read_returned_video(function(request))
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


def _save(video: ReturnedVideo, output: Path, fps: float) -> None:
    """The output gets its name last, so that a kill leaves nothing that could pass for a short video."""
    with staged(output) as draft:
        if isinstance(video, Path):
            shutil.copyfile(video, draft)
        elif isinstance(video, bytes):
            draft.write_bytes(video)
        else:
            encode_frames(video, draft, fps)
        draft.replace(output)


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
