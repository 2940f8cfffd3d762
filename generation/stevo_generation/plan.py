"""Compares orders with what a folder holds. Writes nothing."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import Enum
from pathlib import Path

from generation.stevo_generation.folder import OutputsFolder, inspect_video
from generation.stevo_generation.orders import Order, order_notices
from generation.stevo_generation.records import OverwriteRecord, Recipe, Record, VideoFile
from stevo_plugin.benchmark.manifest import GenerationState, manifest_camera_mode
from stevo_plugin.digests import file_sha256, json_sha256, sha256_on_disk
from stevo_plugin.errors import SetupError, VideoError
from stevo_plugin.text import some
from stevo_plugin.video.check import check_frame


@dataclass(frozen=True)
class ArrayOptions:
    size: int
    executor: str = "slurm"
    sbatch: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class GenerationOptions:
    """How a run is carried out. None of this changes what a video shows."""

    workers: int = 1
    overwrite: bool = False
    keep_existing: bool = False
    send_again: bool = False
    array: ArrayOptions | None = None
    sample: int | None = None
    tasks_root: Path | None = None
    from_python: bool = False
    """Advice then names keywords, not flags."""


class Action(Enum):
    KEEP = "keep"
    ADOPT = "adopt"
    REUSE = "reuse"
    RESUME = "resume"
    UNCONFIRMED = "unconfirmed"
    GENERATE = "generate"
    REPLACE = "replace"


@dataclass
class GenerationPlan:
    folder: OutputsFolder
    orders: Sequence[Order]
    options: GenerationOptions
    overwrite: OverwriteRecord | None
    notices: list[str] = field(default_factory=list)
    steps: dict[str, Action] = field(default_factory=dict)
    """What each order needed when the plan was made."""
    unseeded: OutputsFolder | None = None
    """The folder made without --seeds, if its videos are this seed's."""
    other_seeds: Sequence["GenerationPlan"] = field(default=(), repr=False, compare=False)
    _found: dict[str, VideoFile | None] = field(default_factory=dict)

    def step(self, order: Order) -> Action:
        """What the order needs now."""
        record = self.folder.record(order.id)
        video = self.whole_video(record)
        if record.job:
            return Action.RESUME if record.job.id else Action.UNCONFIRMED
        if self.incoming(order).exists():
            return Action.RESUME
        if video is None:
            return Action.REUSE if self.reusable(order) else Action.GENERATE
        if (started := self.overwrite_of(order)) and video.overwrite != started:
            return Action.REPLACE
        return Action.KEEP if video == record.video else Action.ADOPT

    def reusable(self, order: Order) -> VideoFile | None:
        """The unseeded folder's video, if the same request made it. Once deleted here, it is made anew."""
        if self.unseeded is None or self.overwrite_of(order) or self.folder.has_record(order.id):
            return None
        video, path = self.unseeded.record(order.id).video, self.unseeded.video_path(order.id)
        if video is None or not video.vouched or sha256_on_disk(path) != video.sha256:
            return None
        overwrite = self.unseeded.overwrite()
        if overwrite and order.id in overwrite.ids and video.overwrite != overwrite.started:
            return None
        if video.recipe and set(video.recipe.differences(order.recipe)) - {"seed"}:
            return None
        return video

    def overwrite_of(self, order: Order) -> str:
        return self.overwrite.started if self.overwrite and order.id in self.overwrite.ids else ""

    def incoming(self, order: Order) -> Path:
        """Where a runner writes. What is left from another recipe or an earlier --overwrite is elsewhere."""
        key = json_sha256([order.recipe.digest, self.overwrite_of(order)])[:16]
        return self.folder.incoming / f"{order.id}.{key}.mp4"

    def is_delivered(self, order: Order) -> bool:
        """From the record alone, for watching other processes without reading their videos."""
        return self.is_current(self.folder.record(order.id))

    def is_current(self, record: Record) -> bool:
        """It has a video, and no overwrite waits to replace it."""
        if self.overwrite and record.id in self.overwrite.ids:
            return _made_by(self.overwrite, record)
        return record.video is not None

    def whole_video(self, record: Record) -> VideoFile | None:
        """What is on disk under this id, if judging would take it. Known bytes are not decoded again."""
        path = self.folder.video_path(record.id)
        if not path.is_file():
            return None
        try:
            sha256 = file_sha256(path)
        except OSError as error:
            raise SetupError(f"Cannot read {path} ({error.strerror}). Check its permissions.") from error
        if record.video and record.video.sha256 == sha256:
            return record.video
        if sha256 not in self._found:
            try:
                self._found[sha256] = inspect_video(path)
            except VideoError:
                self._found[sha256] = None
        return self._found[sha256]

    def publish(self, state: GenerationState = "running", *, in_full: bool = True) -> None:
        own = all(order.benchmark_prompt is not False for order in self.orders)
        about_run = {"state": state, "sample": self.options.sample, "benchmark_prompts": own}
        self.folder.publish(about_run, in_full=in_full)

    def flag(self, name: str) -> str:
        return f"{name.replace('-', '_')}=True" if self.options.from_python else f"--{name}"

    def with_step(self, *steps: Action) -> list[Order]:
        return [order for order in self.orders if self.steps[order.id] in steps]


def make_plans(
    work: Sequence[tuple[OutputsFolder, Sequence[Order]]],
    options: GenerationOptions,
    unseeded: Mapping[Path, OutputsFolder] | None = None,
) -> list[GenerationPlan]:
    """One for each folder of a command. `unseeded` has, by a folder's path, the one that it reuses."""
    plans = [
        GenerationPlan(folder, orders, options, folder.overwrite(), order_notices(folder.model, orders))
        for folder, orders in work
    ]
    unfinished = {plan.overwrite.batch for plan in plans if plan.overwrite and _awaits_overwrite(plan)}
    batch = min(unfinished, default=datetime.now(UTC).isoformat())
    for plan in plans:
        _check_folder(plan)
        plan.unseeded = (unseeded or {}).get(plan.folder.path)
        if options.overwrite:
            plan.overwrite = _next_overwrite(plan, batch, unfinished)
        if not options.keep_existing:
            _refuse_mixing(plan)
        plan.steps = {order.id: plan.step(order) for order in plan.orders}
        _check_frames(plan.with_step(Action.GENERATE, Action.REPLACE))
    return plans


def _check_folder(plan: GenerationPlan) -> None:
    folder = plan.folder
    folder.read_map()
    if manifest_camera_mode(folder.path) not in (None, folder.model.camera):
        raise SetupError(
            f"{folder.path} was made {'without' if folder.model.camera else 'with'} camera poses, "
            f"which changes the ids and the judging. Choose {_another_folder(plan)}."
        )
    if others := [path.name for path in folder.path.glob("[!.]*.json") if path != folder.map_path]:
        plan.notices.append(f"The folder should hold one .json file, the map. Move out: {some(others, 3)}.")


def _awaits_overwrite(plan: GenerationPlan) -> bool:
    return any(plan.overwrite_of(order) and not plan.is_delivered(order) for order in plan.orders)


def _next_overwrite(plan: GenerationPlan, batch: str, unfinished: Container[str]) -> OverwriteRecord:
    """Repeating an --overwrite that is unfinished in any folder continues it, so nothing is bought twice."""
    ids = {order.id for order in plan.orders}
    last = plan.overwrite or OverwriteRecord(started="", ids=[])
    left = {each for each in last.ids if not _made_by(last, plan.folder.record(each))}
    done = [order for order in plan.orders if order.id in last.ids and order.id not in left]
    changed = any(_changes(order, plan.folder.record(order.id)) for order in done)
    # Nothing else tells whether a function still has the weights that it had in the unfinished run.
    model = plan.folder.model
    unidentified = plan.options.from_python and model.step is None and model.checkpoint is None
    if plan.overwrite and last.batch in unfinished and not (changed or unidentified):
        plan.notices.append(
            f"Continuing the overwrite of {last.started[:19]} UTC, whose {len(done)} new videos are kept. "
            f"To replace those too, delete {plan.folder.overwrite_path} first."
        )
        return OverwriteRecord(started=last.started, ids=sorted(ids.union(last.ids)), batch=batch)
    return OverwriteRecord(started=datetime.now(UTC).isoformat(), ids=sorted(ids | left), batch=batch)


def _made_by(overwrite: OverwriteRecord, record: Record) -> bool:
    return record.video is not None and record.video.overwrite == overwrite.started


def _changes(order: Order, record: Record) -> list[str]:
    return [name for recipe in _recipes(record) for name in recipe.differences(order.recipe)]


def _recipes(record: Record) -> list[Recipe]:
    return [each.recipe for each in (record.video, record.job) if each and each.recipe]


def _refuse_mixing(plan: GenerationPlan) -> None:
    """Videos of two checkpoints or wordings in one folder would be scored as one model."""
    orders = {order.id: order for order in plan.orders}
    changed: dict[str, list[str]] = {}
    for record in plan.folder.records():
        if record.job is None and not plan.folder.video_path(record.id).exists():
            continue
        if record.id not in orders:
            changed[record.id] = _model_changes(plan.orders[0].recipe, record)
        elif not plan.options.overwrite:
            changed[record.id] = _changes(orders[record.id], record)
    if ids := [order_id for order_id, names in changed.items() if names]:
        names = sorted({name for names in changed.values() for name in names})
        raise mixing_error(plan, names, ids)


def _model_changes(current: Recipe, record: Record) -> list[str]:
    """For a task that this run leaves out, only what all tasks share can be compared."""
    shared = {"settings": current.settings, "seed": current.seed}
    return [name for old in _recipes(record) for name in old.differences(old.model_copy(update=shared))]


def mixing_error(plan: GenerationPlan, names: Sequence[str], ids: Sequence[str]) -> SetupError:
    return SetupError(
        f"{plan.folder.path} holds videos or jobs that differ from this run in {', '.join(names)}: "
        f"{some(ids, 3)}. Choose {_another_folder(plan)}, replace them all with {plan.flag('overwrite')}, "
        f"or add {plan.flag('keep-existing')} if the change does not matter."
    )


def _another_folder(plan: GenerationPlan) -> str:
    return "another folder" if plan.options.from_python else "another --run-name"


def _check_frames(orders: Sequence[Order]) -> None:
    frames = {order.recipe.frame_sha256: order.task.frame for order in orders}
    for frame in filter(None, frames.values()):
        try:
            check_frame(frame)
        except VideoError as error:
            raise SetupError(f"{frame}: {error}") from error
