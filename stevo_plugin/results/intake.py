"""Bringing a run folder up to date with a call's videos, tasks and settings, so that two models never mix."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from stevo_plugin.benchmark.case import Case, Submission
from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import SetupError
from stevo_plugin.results.folder import editing, load_run
from stevo_plugin.results.layout import SUMMARY, report_path
from stevo_plugin.results.parsing import find_judging
from stevo_plugin.results.report_files import ReportMoves
from stevo_plugin.results.run import Judging, Result, Run, TaskEntry, slug_of

Digest = Callable[[Path | None], str | None]
_ELSEWHERE = "Give this run a folder of its own with --stevo-run-name"


class Preview(NamedTuple):
    run: Run
    """As it would be."""
    dropped: int
    """How many items would lose their verdicts."""
    outdated: bool
    """The folder is new, or holds a verdict or a gate that must go."""


@dataclass(frozen=True)
class Intake:
    """What one call brings to one run folder."""

    folder: Path
    submission: Submission
    digest: Digest
    protocol: str = "paper"
    by_judge: bool = False
    settings: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    """By criterion, for those that this call judges."""
    predictions: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    """A baseline's."""
    overwrite: bool = False
    dataset_revision: str | None = None

    def preview(self) -> Preview:
        """Nothing is written."""
        exists = (self.folder / SUMMARY).exists()
        run = load_run(self.folder) if exists else Run(self.folder, self.folder.name)
        gated = run.gate is not None
        dropped = len(_Reconciler(self, run).reconcile().stale)
        return Preview(run, dropped, outdated=not exists or gated or bool(dropped))

    @contextmanager
    def editing(self) -> Iterator[Run]:
        with editing(self.folder) as run:
            moves = _Reconciler(self, run).reconcile()
            moves.begin()
            yield run
        moves.finish()


class _Reconciler:
    def __init__(self, intake: Intake, run: Run) -> None:
        self._intake, self._run = intake, run
        self._moves = ReportMoves()

    def reconcile(self) -> ReportMoves:
        run, intake = self._run, self._intake
        current = {case.id: self._entry(case) for case in intake.submission.cases if case.task}
        self._refuse_another_model(current)
        self._update_tasks(current)
        self._adopt_predictions()
        if intake.by_judge and not run.by_judge:
            self._move_under_slugs()
        for criterion, settings in intake.settings.items():
            self._seat_judge(criterion, settings)
        self._refuse_screening_mix()
        if intake.protocol == "physics" or intake.settings.keys() - set(run.protocol.criteria):
            run.protocol_name = intake.protocol
        run.name, run.gate = intake.folder.name, None
        run.outputs, run.camera = intake.submission.folder, intake.submission.camera
        run.dataset_revision = intake.dataset_revision
        return self._moves

    def _entry(self, case: Case) -> TaskEntry:
        task = case.task
        assert task is not None
        told = [
            case.requested_occlusion,
            case.requested_trigger,
            case.hiding,
            task.camera_prompt,
            task.end_state,
        ]
        return TaskEntry(
            id=case.id,
            level=task.level,
            occlusion=case.hiding,
            digest=json_sha256([task.level, task.video_prompt, *told, self._intake.digest(task.frame)])[:16],
            missing=case.missing,
            video=case.video,
            frame=task.frame,
            prompt=task.camera_prompt if case.camera else task.video_prompt,
        )

    def _refuse_another_model(self, current: Mapping[str, TaskEntry]) -> None:
        run, outputs = self._run, self._intake.submission.folder
        same_folder = run.outputs is None or run.outputs.resolve() == outputs.resolve()
        for old in run.tasks.values():
            video = current[old.id].video if old.id in current else None
            results = [judging.results[old.id] for judging in run.judgings if old.id in judging.results]
            if not old.annotations and not any(result.verdicts for result in results):
                continue
            if old.video_sha256:
                if not same_folder and self._intake.digest(video) != old.video_sha256:
                    raise SetupError(
                        f"{run.folder} holds results for other videos, from {run.outputs}. {_ELSEWHERE}."
                    )
            elif not self._intake.overwrite and old.video and video and self._differ(old.video, video):
                raise SetupError(
                    f"{run.folder} holds the reference's results for other videos, such as {old.video}. "
                    f"{_ELSEWHERE}, or replace them with --stevo-overwrite."
                )

    def _differ(self, old: Path, new: Path) -> bool:
        """The reference keeps no hash. Where its video is gone, only the folder's name can tell."""
        old_digest, new_digest = self._intake.digest(old), self._intake.digest(new)
        return old_digest != new_digest if old_digest and new_digest else old.parent.name != new.parent.name

    def _update_tasks(self, current: dict[str, TaskEntry]) -> None:
        run = self._run
        tasks = {}
        for old in run.tasks.values():
            if old.id in current:
                tasks[old.id] = self._carry_over(old, current[old.id])
                continue
            self._drop(old.id, lambda result: not result.imported)
            if old.annotations or any(old.id in judging.results for judging in run.judgings):
                tasks[old.id] = replace(old, digest=None, missing=False)
        # Until a task is listed, the map sets the order. Then new tasks go at the end.
        settled = any(task.listed for task in tasks.values())
        run.tasks = (tasks if settled else {}) | current | tasks
        in_map = {case.id for case in self._intake.submission.cases}
        for task_id in (
            {task_id for judging in run.judgings for task_id in judging.results} - in_map - tasks.keys()
        ):
            self._drop(task_id, lambda _: True)

    def _carry_over(self, old: TaskEntry, new: TaskEntry) -> TaskEntry:
        new = replace(new, listed=old.listed, annotations=old.annotations, extra=old.extra)
        if old.listed:
            new.video_sha256 = self._intake.digest(new.video)
        if new.video_sha256 is None and old.video_sha256:
            # Our verdicts come back from the votes when the video does. The reference's could not.
            new.video_sha256 = old.video_sha256
            self._drop(old.id, lambda result: not result.imported and (bool(result.verdicts) or new.missing))
        elif earlier := self._replaced_video(old, new):
            self._drop(old.id, lambda _: True)
            for labels in new.annotations.values():
                labels.setdefault("video_sha256", earlier)
        elif new.digest != old.digest or new.missing or new.video_sha256 != old.video_sha256:
            self._drop(old.id, lambda result: not result.imported)
        new.video = new.video or (old.video if old.digest is None else None)
        return new

    def _replaced_video(self, old: TaskEntry, new: TaskEntry) -> str | None:
        """The hash of the video that the folder's results are about, if the map now has another."""
        if old.video_sha256:
            return old.video_sha256 if old.video_sha256 != new.video_sha256 else None
        if old.digest is None and old.video and new.video and self._differ(old.video, new.video):
            return self._intake.digest(old.video) or "unknown"
        return None

    def _adopt_predictions(self) -> None:
        run = self._run
        held = run.predictions
        replaced = {
            key for key, adopted in self._intake.predictions.items() if held.get(key, adopted) != adopted
        }
        for task_id in run.tasks if replaced else ():
            self._drop(task_id, lambda result: result.prediction in replaced)
        held.update(self._intake.predictions)

    def _move_under_slugs(self) -> None:
        run, moved = self._run, replace(self._run, by_judge=True)
        for judging in run.judgings:
            for task_id in (task_id for task_id, result in judging.results.items() if result.verdicts):
                self._moves.move(report_path(run, judging, task_id), report_path(moved, judging, task_id))
        run.by_judge = True

    def _seat_judge(self, criterion: str, settings: dict[str, Any]) -> None:
        run = self._run
        slug = slug_of((judge["provider"], judge["model"]) for judge in settings["judges"])
        judging = find_judging(run, criterion, slug if run.by_judge else None) or Judging(criterion, slug)
        if judging.slug != slug:
            voted = [result for result in judging.results.values() if _has_votes(result)]
            if any(not (result.imported and self._intake.overwrite) for result in voted):
                raise SetupError(
                    f"{run.folder} holds {criterion} verdicts by {judging.slug}, not {slug}. {_ELSEWHERE}."
                )
        if judging.slug != slug or judging.settings != settings:
            for task_id, result in list(judging.results.items()):
                if judging.slug != slug or not result.imported:
                    self._drop_one(judging, task_id)
        judging.slug, judging.settings = slug, settings
        run.judgings = [other for other in run.judgings if other is not judging] + [judging]

    def _refuse_screening_mix(self) -> None:
        run, seated = self._run, self._intake.settings
        run.judgings = [
            judging
            for judging in run.judgings
            if any(map(_has_votes, judging.results.values()))
            or not seated
            or _screens(judging.settings) == any(map(_screens, seated.values()))
        ]
        if len({_screens(judging.settings) for judging in run.judgings}) > 1:
            raise SetupError(
                f"{run.folder} cannot hold both screening estimates and judges' verdicts. {_ELSEWHERE}."
            )

    def _drop(self, task_id: str, stale: Callable[[Result], bool]) -> None:
        for judging in self._run.judgings:
            if task_id in judging.results and stale(judging.results[task_id]):
                self._drop_one(judging, task_id)

    def _drop_one(self, judging: Judging, task_id: str) -> None:
        result = judging.results.pop(task_id)
        if result.verdicts:
            self._moves.remove(report_path(self._run, judging, task_id), keep_copy=result.imported)


def _has_votes(result: Result) -> bool:
    return result.imported or any(tally.cast for tally in result.tallies.values())


def _screens(settings: Mapping[str, Any] | None) -> bool:
    return bool(settings and settings["screening"])
