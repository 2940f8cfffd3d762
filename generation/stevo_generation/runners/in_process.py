"""A model that is a Python function, which runs in this process and thread."""

import inspect
import shutil
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name

from generation.stevo_generation.collector import VideoCollector
from generation.stevo_generation.models import FunctionModel, PythonModel
from generation.stevo_generation.orders import Order
from generation.stevo_generation.pixel_ranges import signed_example
from generation.stevo_generation.plan import GenerationPlan
from generation.stevo_generation.rate_limit import RateLimit
from generation.stevo_generation.records import PixelRange, now
from generation.stevo_generation.request import ModelFunction, request_for
from generation.stevo_generation.runners.in_turn import ModelFault, make_in_turn
from stevo_plugin.clock import Clock
from stevo_plugin.errors import SetupError, VideoError
from stevo_plugin.redaction import redact
from stevo_plugin.storage import staged
from stevo_plugin.video.convert import encode_frames
from stevo_plugin.video.float_range import range_by_first_frame
from stevo_plugin.video.in_memory import MemoryFrames, ReturnedVideo, read_returned_video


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


@dataclass
class _ModelRaised(Exception):
    error: Exception


class FunctionRunner:
    def __init__(self, model: FunctionModel, load: Callable[[], ModelFunction], clock: Clock) -> None:
        self._model = model
        self._load = cache(load)
        self._limit = RateLimit(model.rpm_limit, clock)
        self._signed: bool | None = None
        """Whether its floats run from -1 to 1. None until a video has shown it."""

    def run(self, orders: Sequence[Order], collector: VideoCollector) -> None:
        function = self._load()
        make_in_turn(orders, collector, lambda order: self._make(function, order, collector))

    def _make(self, function: ModelFunction, order: Order, collector: VideoCollector) -> ModelFault | None:
        output = collector.cleared_incoming(order)
        try:
            video = self._ask(function, order)
            video, pixel_range = self._in_models_range(video, order, function, collector.plan)
            _save(video, output, self._model.fps)
            collector.accept(order, pixel_range=pixel_range)
        except _ModelRaised as raised:
            _log(raised.error, collector.folder.log_path(order.id), collector)
            return ModelFault("raised", f"The model raised {_described(raised.error)}", repr(raised.error))
        except VideoError as error:
            return ModelFault("unusable_video", f"The model gave no usable video. {error}")
        output.unlink()
        return None

    def _ask(self, function: ModelFunction, order: Order) -> ReturnedVideo:
        request = request_for(order, self._model)
        self._limit.wait_for_turn()
        try:
            return read_returned_video(function(request))
        except VideoError:
            raise
        except Exception as error:  # not SystemExit, which is how a pre-empted job ends
            raise _ModelRaised(error) from error

    def _in_models_range(
        self, video: ReturnedVideo, order: Order, function: ModelFunction, plan: GenerationPlan
    ) -> tuple[ReturnedVideo, PixelRange]:
        if not isinstance(video, MemoryFrames) or video.lowest is None:
            return video, "certain"
        if video.signed:
            self._signed = True
            return video, "minus_1_to_1"
        shown = range_by_first_frame(video, order.task.frame)
        if shown == "unsigned":  # even after a video below 0, which may have diverged
            return video, "certain"
        if self._signed is None and shown == "signed":
            self._signed = True
        if self._signed is None and (example := signed_example(plan)):
            # An earlier run got -1 to 1. Only the same task tells a pale scene from a model since rescaled.
            video = deepcopy(video)  # the model may draw the next one in the same buffer
            again = self._ask(function, example)
            self._signed = isinstance(again, MemoryFrames) and again.signed
        if self._signed is None:
            return video, "assumed_0_to_1"
        if self._signed:
            return video.as_signed(), "assumed_minus_1_to_1"
        return video, "certain"


def _described(error: BaseException) -> str:
    kind, message = type(error).__name__, str(error).strip().removesuffix(".")
    return f"{kind}: {message}." if message else f"{kind}."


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
