"""A curve as a Weights & Biases run, with a table of each step's failed tasks."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from stevo_plugin.digests import json_sha256
from stevo_plugin.records import read_stored
from stevo_plugin.redaction import redact
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.reporting.session_items import failure_reasons
from stevo_plugin.runs.layout import read_report
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.curve import Curve
from stevo_plugin.scoring.curve_points import Point
from stevo_plugin.storage import write_json
from stevo_plugin.tracking.scalars import points_to_log, scalars_of, tag_prefix
from stevo_plugin.web.report.footage import FootageLibrary

_STEP = "stevo_step"
_STATE_FILE = "wandb.json"
_TABLE_COLUMNS = ("step", "task", "category", "failed", "reasons", "video")
_MOST_VIDEOS = 50
_OFFLINE_MODES = ("offline", "dryrun")
# These say who logs, and where to. W&B's other variables describe one run, which is the trainer's.
_ACCOUNT_VARIABLES = {
    *("API_KEY", "IDENTITY_TOKEN_FILE", "CREDENTIALS_FILE", "USERNAME", "USER_EMAIL", "ANONYMOUS"),
    *("BASE_URL", "APP_URL", "ORGANIZATION", "ENTITY", "PROJECT", "RUN_GROUP", "TAGS", "MODE"),
    *("DIR", "CONFIG_DIR", "CACHE_DIR", "DATA_DIR", "ARTIFACT_DIR", "ERROR_REPORTING"),
    *("INSECURE_DISABLE_SSL", "HTTP_TIMEOUT", "INIT_TIMEOUT", "_SERVICE_WAIT", "HTTP_PROXY", "HTTPS_PROXY"),
}


def forget_the_trainers_run() -> None:
    """Drop from this process's environment what would join it to the trainer's run, sweep or service."""
    for name in list(os.environ):
        if name.startswith("WANDB_") and name.removeprefix("WANDB_") not in _ACCOUNT_VARIABLES:
            del os.environ[name]
    if os.environ.get("WANDB_MODE") == "shared":  # several processes write one run
        del os.environ["WANDB_MODE"]
    os.environ.pop("SM_TRAINING_ENV", None)  # by which W&B takes a SageMaker job's run for its own


@dataclass
class _State:
    """wandb.json: what has been logged, and to which run."""

    about: str
    """A digest of where it was logged, and of the curve's settings."""
    run_id: str = field(default_factory=lambda: os.urandom(6).hex())
    logged: dict[str, str] = field(default_factory=dict)
    """By step, a digest of the point."""
    offline: bool = False
    schema_version: Literal[1] = 1


class WandbTracker:
    """One W&B run a curve, resumed by each command. Charts go by `stevo_step`, in whatever order it comes.

    The whole curve goes to a new run of the same group when a point changes, which W&B cannot take back, and
    when an offline run would have to be resumed, which W&B before 0.32 cannot do.
    """

    name = "wandb"

    def __init__(self, wandb: Any, folder: Path) -> None:
        self._wandb, self._folder = wandb, folder
        self._run: Any = None

    def log(self, curve: Curve, *, final: bool) -> None:
        points = {str(point.step): point for point in points_to_log(curve, final=final)}
        digests = {step: _content_digest(curve, point) for step, point in points.items()}
        state = self._state_for(curve, digests)
        new_steps = [step for step in points if step not in state.logged]
        if new_steps and state.logged and not self._can_add_to(state):
            state = _State(state.about)
        for step, point in points.items():
            if step in state.logged:
                continue
            # Copying every step's videos into each offline run would fill the disk.
            rows = list(self._failed_tasks(point, with_videos=step in new_steps))
            table = self._wandb.Table(columns=list(_TABLE_COLUMNS), data=rows)
            run = self._open(curve, state.run_id)
            run.log(
                {_STEP: point.step, f"{tag_prefix(curve)}/failed_tasks": table} | scalars_of(curve, point)
            )
            state.logged[step], state.offline = digests[step], bool(run.offline)
            write_json(self._folder / _STATE_FILE, asdict(state))

    def close(self) -> None:
        run, self._run = self._run, None
        if run:
            run.finish()

    def _state_for(self, curve: Curve, digests: Mapping[str, str]) -> _State:
        """The stored one, unless it is damaged, is about another place or has a point that has changed."""
        place = [os.environ.get(f"WANDB_{name}") for name in ("BASE_URL", "ENTITY", "PROJECT", "MODE")]
        about = json_sha256([place, curve.protocol])
        try:
            state = TypeAdapter(_State).validate_json(read_stored(self._folder / _STATE_FILE))
        except (FileNotFoundError, ValidationError):
            return _State(about)
        unchanged = all(state.logged.get(step, digest) == digest for step, digest in digests.items())
        return state if unchanged and state.about == about and state.run_id.isalnum() else _State(about)

    def _can_add_to(self, state: _State) -> bool:
        if self._run is not None and self._run.id == state.run_id:
            return True
        return not state.offline and self._wandb.setup().settings.mode not in _OFFLINE_MODES

    def _open(self, curve: Curve, run_id: str) -> Any:
        if self._run is not None and self._run.id == run_id:
            return self._run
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
        for group in (tag_prefix(curve), f"{tag_prefix(curve)}_ci95"):
            self._run.define_metric(f"{group}/*", step_metric=_STEP)
        return self._run

    def _failed_tasks(self, point: Point, *, with_videos: bool) -> Iterator[Sequence[object]]:
        videos_left = _MOST_VIDEOS if with_videos else 0
        for run in point.runs:
            library = FootageLibrary(run.folder, copy_videos=False)
            failures = {task.id: _failures(run, task.id) for task in run.tasks.values()}
            failed_tasks = [task for task in run.tasks.values() if failures[task.id]]
            # The benchmark is about state, so those failures are the first to get a video.
            for task in sorted(failed_tasks, key=lambda task: "state" not in failures[task.id]):
                video = self._video(library.prepare(task).file) if videos_left else None
                if video is not None:
                    videos_left -= 1
                failed = failures[task.id]
                reasons = redact("\n".join(failed.values()))
                yield [point.step, task.id, task.category, ", ".join(failed), reasons, video]

    def _video(self, file: Path | None) -> Any:
        kind = file.suffix.lower().removeprefix(".") if file else None
        return self._wandb.Video(str(file), format=kind) if kind in ("mp4", "webm") else None


def _failures(run: Run, task_id: str) -> dict[str, str]:
    """The reasons, by criterion."""
    return {
        name: failure_reasons(replace(result, report=read_report(run, name, task_id)))
        for name, result in run.results(task_id).items()
        if result.status == "failed"
    }


def _content_digest(curve: Curve, point: Point) -> str:
    videos = [task.video_sha256 for run in point.runs for task in run.tasks.values()]
    return json_sha256([scalars_of(curve, point), videos])[:16]
