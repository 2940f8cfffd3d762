"""Logging a curve to Weights & Biases or TensorBoard. The curve's own files are always written first."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import SetupError
from stevo_plugin.redaction import redact
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.reporting.session_items import failure_reasons
from stevo_plugin.runs.layout import read_report
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.trend import Curve, Point
from stevo_plugin.storage import staged, write_json
from stevo_plugin.web.report.footage import FootageLibrary

_STEP = "stevo_step"
_STATE, _STATE_VERSION = "wandb.json", 1
_TABLE_COLUMNS = ("step", "task", "category", "failed", "reasons", "video")
_MOST_VIDEOS = 50


class Tracker(Protocol):
    name: str

    def log(self, curve: Curve, *, final: bool) -> None:
        """Bring the tracker up to date with the whole curve. `final` is true as the command ends."""

    def close(self) -> None: ...


def make_tracker(spec: str, folder: Path) -> Tracker:
    """`folder` is the curve's. Nothing is written or sent yet."""
    kind, _, where = spec.partition(":")
    if spec == "wandb":
        return WandbTracker(_library("wandb", extra="wandb"), folder)
    if kind == "tensorboard" and where and "://" not in where:
        _library("tensorboardX", extra="tensorboard")
        return TensorBoardTracker(Path(where).expanduser().absolute())
    raise SetupError(
        f"--log takes wandb or tensorboard:DIR, where DIR is a local folder, not {redact(spec)!r}."
    )


def _library(module: str, *, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise SetupError(
            f"--log {extra} needs {module} ({error}). Install it with: pip install 'pytest-stevo[{extra}]'"
        ) from error


def _prefix(curve: Curve) -> str:
    """A dashboard has no room for a notice, so an estimate goes by another name than a score."""
    return "stevo_screening" if curve.screening else "stevo"


def _scalars(curve: Curve, point: Point) -> dict[str, float]:
    prefix, scalars = _prefix(curve), {}
    for metric in curve.metrics:
        rate = point.rates[metric.name]
        assert rate.rate is not None
        scalars[f"{prefix}/{metric.name}"] = rate.rate
        for end, value in zip(("low", "high"), rate.ci95 or (), strict=True):
            scalars[f"{prefix}_ci95/{metric.name}_{end}"] = value
    return scalars


class TensorBoardTracker:
    """Keeps one event file a curve, and replaces it whole.

    Appending would not do: TensorBoard takes an earlier step for a restart, and drops the steps after it.
    """

    name = "tensorboard"

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def log(self, curve: Curve, *, final: bool) -> None:
        library, summaries = import_module("tensorboardX"), import_module("tensorboardX.summary")
        event = import_module("tensorboardX.proto.event_pb2").Event
        points = [(point.step, _scalars(curve, point)) for point in curve.judged]
        ours, content = f"stevo-{json_sha256(curve.name)[:8]}", json_sha256(points)[:12]
        earlier = list(self._folder.glob(f"events.out.tfevents.*.{ours}.*"))
        current = [path for path in earlier if path.suffix == f".{content}"][:1]
        if points and not current:
            now = time.time()
            events = [event(wall_time=now, file_version="brain.Event:2")] + [
                event(wall_time=now, step=step, summary=summaries.scalar(tag, value))
                for step, scalars in points
                for tag, value in scalars.items()
            ]
            # TensorBoard reads files in the order of their names.
            path = self._folder / f"events.out.tfevents.{now:.6f}.{ours}.{content}"
            with staged(path) as temporary:
                writer = library.RecordWriter(str(temporary))
                try:
                    for each in events:
                        writer.write(each.SerializeToString())
                finally:
                    writer.close()
                temporary.replace(path)
        for path in set(earlier) - set(current):
            path.unlink(missing_ok=True)

    def close(self) -> None:
        pass


class WandbTracker:
    """One W&B run a curve, resumed by each command. Charts go by `stevo_step`, in whatever order it comes.

    W&B cannot take a point back. When one changes, the whole curve goes to a new run of the same group.
    """

    name = "wandb"

    def __init__(self, wandb: Any, folder: Path) -> None:
        self._wandb, self._folder = wandb, folder
        self._run: Any = None

    def log(self, curve: Curve, *, final: bool) -> None:
        points = curve.judged
        if not final and len(points) > 1 and len(points[-1].runs) < len(points[-2].runs):
            points = points[:-1]  # its other seeds are likely on their way
        digests = {str(point.step): _content_digest(curve, point) for point in points}
        state = self._state(curve, digests)
        for point in points:
            if (step := str(point.step)) not in state["logged"]:
                table = self._wandb.Table(columns=[*_TABLE_COLUMNS], data=[*self._failed_tasks(point)])
                entry = {_STEP: point.step, f"{_prefix(curve)}/failed_tasks": table}
                self._opened(curve, state["run_id"]).log(entry | _scalars(curve, point))
                state["logged"][step] = digests[step]
                write_json(self._folder / _STATE, state)

    def close(self) -> None:
        run, self._run = self._run, None
        if run:
            run.finish()

    def _state(self, curve: Curve, digests: dict[str, str]) -> dict[str, Any]:
        """What has been logged, and to which run. A new run starts where that one cannot go on."""
        place = [os.environ.get(f"WANDB_{name}") for name in ("BASE_URL", "ENTITY", "PROJECT", "MODE")]
        fresh = {"schema_version": _STATE_VERSION, "about": json_sha256([place, curve.protocol])}
        with suppress(FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
            state: dict[str, Any] = json.loads((self._folder / _STATE).read_bytes())
            unchanged = all(state["logged"].get(step, digest) == digest for step, digest in digests.items())
            if unchanged and state["run_id"].isalnum() and fresh.items() <= state.items():
                return state
        return fresh | {"run_id": os.urandom(6).hex(), "logged": {}}

    def _opened(self, curve: Curve, run_id: str) -> Any:
        if self._run is None or self._run.id != run_id:
            self.close()
            # The command line, the console and the machine's details may hold a key, so none is recorded.
            private = self._wandb.Settings(
                console="off",
                silent=True,
                disable_git=True,
                save_code=False,
                x_disable_meta=True,
                x_disable_stats=True,
                x_save_requirements=False,
                login_timeout=30,
            )
            self._run = self._wandb.init(
                id=run_id,
                resume="allow",
                reinit="create_new",
                project=os.environ.get("WANDB_PROJECT") or "stevo",
                name=curve.name,
                group=os.environ.get("WANDB_RUN_GROUP") or curve.name,
                job_type="eval",
                dir=os.environ.get("WANDB_DIR") or self._folder,
                notes=SCREENING_NOTICE if curve.screening else None,
                config={"judges": [redact(judge) for judge in curve.judges], "tasks": len(curve.tasks)},
                settings=private,
            )
            self._run.define_metric(_STEP, hidden=True)
            for group in (_prefix(curve), f"{_prefix(curve)}_ci95"):
                self._run.define_metric(f"{group}/*", step_metric=_STEP)
        return self._run

    def _failed_tasks(self, point: Point) -> Iterator[Sequence[object]]:
        room = _MOST_VIDEOS
        for run in point.runs:
            library = FootageLibrary(run.folder, copy_videos=False)
            failures = {task.id: _failures(run, task.id) for task in run.tasks.values()}
            # The benchmark is about state, so those failures are the first to get a video.
            for task in sorted(run.tasks.values(), key=lambda task: "state" not in failures[task.id]):
                if failed := failures[task.id]:
                    file = library.prepare(task).file if room else None
                    kind = file.suffix.lower()[1:] if file else None
                    video = self._wandb.Video(str(file), format=kind) if kind in ("mp4", "webm") else None
                    room -= video is not None
                    reasons = redact("\n".join(failed.values()))
                    yield [point.step, task.id, task.category, ", ".join(failed), reasons, video]


def _failures(run: Run, task_id: str) -> dict[str, str]:
    """The reasons, by criterion."""
    return {
        name: failure_reasons(replace(result, report=read_report(run, name, task_id)))
        for name, result in run.results(task_id).items()
        if result.status == "failed"
    }


def _content_digest(curve: Curve, point: Point) -> str:
    videos = [task.video_sha256 for run in point.runs for task in run.tasks.values()]
    return json_sha256([_scalars(curve, point), videos])[:16]
