"""Checkpoint folders: finding them, whether their videos are ready, and the record of what was judged."""

import glob
import json
import os
import re
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from fractions import Fraction
from itertools import combinations
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from stevo_plugin.benchmark.manifest import (
    CLAIMS,
    MANIFEST_NAME,
    generation_finding,
    generation_state,
    read_generator,
    read_manifest_header,
    read_manifest_lines,
)
from stevo_plugin.benchmark.output_map import read_output_map
from stevo_plugin.benchmark.selection import select
from stevo_plugin.benchmark.submission import Case, load_submission, with_scene_aliases
from stevo_plugin.benchmark.task import Task, is_visible
from stevo_plugin.criteria.criterion import Metric
from stevo_plugin.criteria.prompts import Rubrics
from stevo_plugin.criteria.protocols import PROTOCOLS, metrics_of
from stevo_plugin.digests import file_stamp, json_sha256
from stevo_plugin.errors import SetupError
from stevo_plugin.evaluation.ending import Ending
from stevo_plugin.evaluation.settings import Settings
from stevo_plugin.reporting.submission import submission_finding_text
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.trend import CurveGap
from stevo_plugin.storage import write_json
from stevo_plugin.text import one_line, some
from stevo_plugin.user_files import entries_of, is_folder
from stevo_plugin.voting.ensemble import Ensemble, identity
from stevo_plugin.voting.media_cache import MediaCache

RECORD = "checkpoint.json"

_FIRST_METRICS = ("state_progress", "task_success")
_NUMBER = r"(\d{1,18}(?:\.\d{1,9}|[_,]\d{3}(?![a-z\d]))?[km]?)(?![a-z\d])"
_MARKED = re.compile(
    rf"(?<![a-z])(?:(?:global)?steps?|iters?|iterations?|updates?|checkpoint|ckpt|chkpt)[-_=. ]?{_NUMBER}"
    r"|(?<![a-z\d.])(\d{1,18}k?)[-_]?steps?(?![a-z]|[-_=. ]?\d)"
)
_UNMARKED = re.compile(r"(?:^|(?<=[-_ ])|(?<![a-z])epoch=?)(\d{1,18}|\d{1,9}(?:\.\d{1,3})?k)(?=[-_ ]|$)")
_NO_STEP = re.compile(r"(?<![a-z])(?:seed|rank|version|run|v)[-_=]?\d+|\de-\d+")
_TEMPORARY = re.compile(r"^\.|^tmp[-_]|[._-](tmp|partial|incomplete)$")
_GIVE_A_STEP = "Rename it like step500, generate it with `step` set, or leave it out of OUTPUTS."


def step_in_name(name: str, *, marked_only: bool = False) -> int | None:
    """A number after a word such as "step" outranks any other. Several candidates are a SetupError."""
    text = name.lower()
    found = ["".join(groups) for groups in _MARKED.findall(text)]
    if not found and not marked_only:
        found = _UNMARKED.findall(_NO_STEP.sub("x", text))
    steps = {_whole_number(each) for each in found}
    if len(steps) > 1 or None in steps:
        raise SetupError(f"The name {name!r} gives no clear step ({' or '.join(found)}). {_GIVE_A_STEP}")
    return next(iter(steps), None)


def _whole_number(text: str) -> int | None:
    """None for "1.5", and for "1_500", which may be one number or two."""
    if not re.fullmatch(r"[\d.]+[km]?", text):
        return None
    value = Fraction(text.rstrip("km")) * {"k": 1000, "m": 1_000_000}.get(text[-1], 1)
    return int(value) if value.denominator == 1 else None


@dataclass(frozen=True)
class Checkpoint:
    """One folder of videos."""

    folder: Path
    step: int
    seed: int | None = None
    """None without a manifest."""
    recipe: tuple[object, ...] = field(default=(), compare=False)
    """The manifest's model, checkpoint and settings, which the seeds of one step share."""
    in_epochs: bool = field(default=False, compare=False)
    empty: bool = field(default=False, compare=False)
    """It has no videos: they are late or deleted, or it holds weights."""

    @property
    def name(self) -> str:
        """The name of its run folder."""
        return f"step{self.step}" + (f"-seed{self.seed}" if self.seed else "")


def read_checkpoint(path: Path) -> Checkpoint:
    folder = path.resolve()
    made = read_generator(folder) or {}
    step, in_epochs = made.get("step"), False
    # Above the folder, as in checkpoint-1000/videos, a bare number is more likely a job's than a step.
    names = [(folder.name, False), (path.name, False), *((above.name, True) for above in path.parents[:2])]
    for name, marked_only in names:
        if step is None and (step := step_in_name(name, marked_only=marked_only)) is not None:
            in_epochs = "epoch" in name.lower() and step_in_name(name, marked_only=True) is None
    if step is None:
        raise SetupError(f"Neither the name nor a manifest of {path} gives its step. {_GIVE_A_STEP}")
    settings = made.get("settings", {}) | {"seed": None}
    return Checkpoint(
        folder, step, made.get("seed"), (made.get("model"), made.get("checkpoint"), settings), in_epochs
    )


def without_redundant_empty(
    found: Collection[Checkpoint], tracked: Collection[Checkpoint]
) -> list[Checkpoint]:
    """Keep a folder with no videos only if no other has its step, so that it never clashes."""
    kept = [each for each in found if not each.empty]
    steps, folders = {each.step for each in (*kept, *tracked)}, {each.folder for each in tracked}
    for each in found:
        alike = not kept or kept[0].in_epochs == each.in_epochs
        if alike and each.step not in steps and each.folder not in folders:
            kept.append(each)
            steps.add(each.step)
    return kept


def clashes(checkpoints: Iterable[Checkpoint]) -> Iterator[tuple[Checkpoint, str]]:
    """The later of any two that cannot be on one curve, and why."""
    by_step: dict[int, list[Checkpoint]] = {}
    first = None
    for each in checkpoints:
        first = first or each
        if each.in_epochs != first.in_epochs:
            yield each, f"Only one of {first.folder} and {each.folder} counts in epochs. Name them alike."
        by_step.setdefault(each.step, []).append(each)
    for one, other in (pair for same in by_step.values() for pair in combinations(same, 2)):
        if None in (one.seed, other.seed) or one.seed == other.seed or one.recipe != other.recipe:
            reason = (
                f"{one.folder} and {other.folder} are both step {one.step}, and no manifests say that they "
                "are two seeds of one checkpoint. Leave one out of OUTPUTS, or give it another --name."
            )
            yield other, reason


@dataclass(frozen=True)
class CheckpointRecord:
    """checkpoint.json in a run folder: what its verdicts are about."""

    step: int
    seed: int | None
    outputs: str
    """Relative to the run folder, so that a project can move as a whole."""
    protocol: str
    """A digest of the settings and the tasks."""
    videos: str | None = None
    tasks: list[str] = field(default_factory=list)
    verdicts: str | None = None
    """A digest of the verdicts, once every task has them."""
    gap: CurveGap | None = None
    notices: list[str] = field(default_factory=list)
    schema_version: Literal[1] = 1

    @classmethod
    def of(cls, checkpoint: Checkpoint, run_folder: Path, protocol: str) -> "CheckpointRecord":
        outputs = os.path.relpath(checkpoint.folder, run_folder.resolve())
        return cls(checkpoint.step, checkpoint.seed, outputs, protocol)

    @classmethod
    def read(cls, path: Path) -> "CheckpointRecord":
        try:
            return _RECORD_FORMAT.validate_python(json.loads(path.read_bytes()))
        except (OSError, ValueError, RecursionError) as error:
            raise SetupError(
                f"{path} is damaged, or a newer pytest-stevo wrote it. Upgrade, or delete it and name that "
                "checkpoint again: stored votes are not paid for twice."
            ) from error

    def write(self, path: Path) -> None:
        write_json(path, asdict(self))

    def checkpoint(self, run_folder: Path) -> Checkpoint:
        return Checkpoint((run_folder / self.outputs).resolve(), self.step, self.seed)

    def scored_part(self, run: Run, criteria: Collection[str]) -> Run:
        """A run folder also keeps the verdicts of a larger sample, and of criteria that were dropped."""
        tasks = {task_id: run.tasks[task_id] for task_id in sorted(self.tasks) if task_id in run.tasks}
        judgings = [
            replace(judging, results={key: each for key, each in judging.results.items() if key in tasks})
            for name, judging in run.active.items()
            if name in criteria
        ]
        notices = [*run.input_notices, *self.notices]
        return replace(run, tasks=tasks, judgings=judgings, input_notices=notices)


_RECORD_FORMAT = TypeAdapter(CheckpointRecord)


def verdicts_digest(run: Run) -> str:
    tasks = {task.id: [task.digest, task.video_sha256, run.verdicts(task.id)] for task in run.tasks.values()}
    return json_sha256([run.protocol_name, {name: each.settings for name, each in run.active.items()}, tasks])


def answered_metrics(settings: Settings, ensembles: Mapping[str, Ensemble]) -> list[Metric]:
    """The metrics whose questions the judge answers. Any other would count only answers by rule."""
    criteria = {name: settings.criterion(name) for name in ensembles}
    answered = {
        question
        for name, criterion in criteria.items()
        for question in criterion.verdict_names
        if all(judge.answers(question) for judge in ensembles[name].judges)
    }
    own = metrics_of(each for name, each in criteria.items() if name in settings.extra_criteria)
    metrics = [
        metric
        for metric in (PROTOCOLS[settings.protocol or "paper"].metrics | own).values()
        if (any if metric.share else all)(name in answered for name in metric.question_names)
    ]
    if not metrics:
        raise SetupError(
            "The judge answers none of these criteria. Choose other --criteria or another --judge."
        )
    return sorted(metrics, key=lambda metric: metric.name not in _FIRST_METRICS)


def protocol_digest(settings: Settings, ensembles: Mapping[str, Ensemble], tasks: Iterable[Task]) -> str:
    """A digest of the settings and tasks that all points of a curve must share."""
    rubrics, media = Rubrics(settings.rubrics), MediaCache(settings.store)
    judging = {
        name: [[*map(identity, each.judges)], each.size, each.mode, rubrics.digest(settings.criterion(name))]
        for name, each in ensembles.items()
    }
    predictions = settings.predictions and {
        k: v.answer for k, v in load_run(settings.predictions).predictions.items()
    }
    selection = [settings.sample, settings.pattern, settings.exclude_baseline, settings.camera]
    content = {task.id: [media.digest(task.file), media.digest(task.frame)] for task in tasks}
    return json_sha256([settings.protocol, judging, predictions, selection, content])


def gap_after(ending: Ending, run: Run | None, metrics: Sequence[Metric]) -> CurveGap | None:
    results = ending.results.values()
    errors = [result.error for result in results if result.error]
    if pending := sum(result.pending for result in results):
        return CurveGap("pending", f"{pending} of {len(results)} items wait for a batch job.")
    if errors:
        return CurveGap(
            "failed", f"{len(errors)} of {len(results)} items have no verdict: {one_line(errors[0], 400)}"
        )
    if run is None or ending.unfinished:
        return CurveGap("failed", f"It is incomplete: {ending.unfinished}")
    for metric, values in zip(metrics, run.values_of(metrics), strict=True):
        if not values:
            return CurveGap("failed", f"The judge abstained on {metric.name} for every task.")
    return None


@dataclass(frozen=True)
class Videos:
    """What a checkpoint's folder holds for the tasks of the curve."""

    cases: Sequence[Case] = ()
    stamp: str | None = None
    """Changes whenever a video does."""
    gap: CurveGap | None = None
    absent: bool = False
    """There is no video at all: not yet, or not any more."""

    def age(self) -> float:
        """Seconds since a file last changed."""
        changes = [stamp[2] / 1e9 for case in self.cases if (stamp := file_stamp(case.video))]
        return max(0.0, time.time() - max(changes, default=0.0))


class CheckpointFinder:
    """`patterns` are checkpoint folders, folders of them, and globs of either."""

    def __init__(self, patterns: Sequence[str], settings: Settings, tasks: Mapping[str, Task]) -> None:
        self._patterns, self._settings, self._tasks = patterns, settings, tasks
        self._ids, self._media = with_scene_aliases(tasks), MediaCache(settings.store)

    def find(self, *, must_exist: bool) -> tuple[list[Checkpoint], list[str]]:
        """The checkpoints, and what is wrong with each folder whose step cannot be told."""
        found: dict[Path, Checkpoint] = {}
        problems = []
        for pattern in self._patterns:
            paths = list(self._matching(pattern))
            if must_exist and not paths:
                problems.append(
                    f"There is no checkpoint folder at {pattern}. Give folders of videos, or the folder "
                    "above them. To wait for them, add --watch."
                )
            for path in paths:
                try:
                    checkpoint = self.read(path)
                    found.setdefault(checkpoint.folder, checkpoint)
                except SetupError as error:
                    problems.append(str(error))
        return list(found.values()), problems

    def read(self, path: Path) -> Checkpoint:
        return replace(read_checkpoint(path), empty=not self.holds_outputs(path))

    def _matching(self, pattern: str) -> Iterator[Path]:
        here, text = self._settings.started_in, os.path.expanduser(pattern)  # noqa: PTH111 - it may be a glob
        if (here / text).exists():
            yield from self._within(Path(os.path.normpath(here / text)), depth=2, level=0)
        else:
            for match in sorted(glob.glob(text, root_dir=here, recursive=True)):  # noqa: PTH207 - may be absolute
                yield from self._within(Path(os.path.normpath(here / match)), depth=2, level=1)

    def _within(self, folder: Path, *, depth: int, level: int) -> list[Path]:
        """`level` is 0 for a folder that was named, and 1 for its children and for a glob's matches."""
        ours = folder == self._settings.run_dir or _TEMPORARY.search(folder.name)
        if not folder.is_dir() or (ours and level):
            return []
        if self.holds_outputs(folder):
            return [folder]
        found: list[Path] = []
        with suppress(SetupError):  # a folder that cannot be listed, or a name with several numbers
            inner = [folder / entry.name for entry in entries_of(folder) if depth and is_folder(entry)]
            found = [path for each in inner for path in self._within(each, depth=depth - 1, level=level + 1)]
            if found and level and step_in_name(folder.name, marked_only=True) is not None:
                found = list(filter(self.holds_outputs, found))  # not checkpoint-100/global_step99
            # A checkpoint whose videos are late. Deeper down, a bare number is more likely a log's.
            if not found and step_in_name(folder.name, marked_only=level != 1) is not None:
                return [folder]
        return found

    def holds_outputs(self, folder: Path) -> bool:
        if any(os.access(folder / name, os.F_OK) for name in (MANIFEST_NAME, CLAIMS)):
            return True
        try:
            return bool(read_output_map(folder, self._ids))
        except SetupError:
            return any(folder.glob("*map*.json"))

    def videos(self, checkpoint: Checkpoint) -> Videos:
        folder, settings = checkpoint.folder, self._settings
        if not folder.is_dir():
            return Videos(gap=CurveGap("failed", f"{folder} is gone."), absent=True)
        running = CurveGap("generating", "Its generator is still writing.")
        state = None
        try:
            state = generation_state(folder)
            submission = load_submission(folder, self._tasks, camera=settings.camera)
            made = read_generator(folder)
        except SetupError as error:
            if state == "running":
                return Videos(gap=running)
            if state is None and not self.holds_outputs(folder):
                return Videos(gap=CurveGap("waiting", f"It has no videos. {error}"), absent=True)
            finding = generation_finding(folder) if state else None
            return Videos(gap=CurveGap("failed", submission_finding_text(finding) if finding else str(error)))
        wanted = select(
            submission,
            pattern=settings.pattern,
            exclude_baseline=settings.exclude_baseline,
            sample=settings.sample,
        )
        if not wanted:
            raise SetupError("No task is left by --pattern, --sample and --exclude-baseline. Widen them.")
        cases = [case for case in submission.cases if case.id in wanted]
        stamps = {case.id: case.url or file_stamp(case.video) for case in cases}
        # With the folder, since a move keeps the files' stamps but breaks the report's links.
        place = os.path.relpath(folder, settings.run_dir.resolve())
        stamp = json_sha256([place, stamps, submission.camera, made])
        if state == "running":
            return Videos(cases, stamp, running)
        return Videos(
            cases, stamp, self._gap_in_videos(folder, cases, stamps), absent=not any(stamps.values())
        )

    def _gap_in_videos(
        self, folder: Path, cases: Sequence[Case], stamps: Mapping[str, object]
    ) -> CurveGap | None:
        downloading = self._settings.download_urls
        if not all(is_visible(case.id) for case in cases):  # twins beside hidden tasks are in no score
            cases = [case for case in cases if not (case.task and case.task.derived)]
        lacking = [case.id for case in cases if case.task and not stamps[case.id]]
        if lacking and (finding := generation_finding(folder)):
            notice = submission_finding_text(finding)
            return CurveGap("failed", notice)
        if faulty := [case for case in cases if case.problem and not (case.url and downloading)]:
            return CurveGap("failed", f"{faulty[0].id}: {faulty[0].problem}")
        if not lacking:
            return None
        size = (read_manifest_header(folder) or {}).get("sample")
        hint = f" It was generated as a sample: add --sample {size}." if isinstance(size, int) else ""
        return CurveGap(
            "partial", f"{len(lacking)} of {len(cases)} tasks have no video: {some(lacking, 3)}.{hint}"
        )

    def matches_manifest(self, checkpoint: Checkpoint, videos: Videos) -> bool:
        """A manifest can arrive before its videos are whole, as when a folder is being copied."""
        lines = read_manifest_lines(checkpoint.folder)
        return all(
            (digest := lines.get(case.id, {}).get("sha256")) and digest == self._media.digest(case.video)
            for case in videos.cases
        )

    def manifest_notices(self, checkpoint: Checkpoint, videos: Videos) -> list[str]:
        lines = read_manifest_lines(checkpoint.folder)
        listed = [(case, lines.get(case.id, {}).get("sha256")) for case in videos.cases if case.video]
        changed = [case.id for case, digest in listed if digest and digest != self._media.digest(case.video)]
        notice = "The manifest lists other videos than those judged, which may be cut short or edited: "
        return [f"{notice}{some(changed, 3)}."] if changed else []
