"""Bringing a run folder up to date with a command's videos, tasks and judges, so two models never mix."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from stevo_plugin.benchmark.submission import Case, Submission
from stevo_plugin.criteria.extra import ExtraCriterion
from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import SetupError
from stevo_plugin.recording.editing import editing
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.labels import task_labels
from stevo_plugin.runs.layout import SUMMARY, final_frame_path, kept_aside, report_path
from stevo_plugin.runs.reference import slug_of
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import Judging, Run, TaskEntry
from stevo_plugin.runs.summary_format import EnsembleRecord
from stevo_plugin.storage import write_bytes
from stevo_plugin.voting.store import Vote

Digest = Callable[[Path | None], str | None]
_ELSEWHERE = "Give this run a folder of its own with --stevo-run-name"


class Preview(NamedTuple):
    run: Run
    """As it would be."""
    dropped: int
    """How many items would lose their verdicts because their video, task or settings have changed."""
    outdated: bool
    """The folder is new, or holds a verdict or a gate that must go."""


@dataclass(frozen=True)
class RunUpdate:
    """What one command brings to one run folder."""

    folder: Path
    submission: Submission
    digest: Digest
    protocol: str | None = None
    """None leaves the folder's own, unless the command judges all of the paper's criteria."""
    ensembles: Mapping[str, EnsembleRecord] = field(default_factory=dict)
    """By criterion, for those that this command judges."""
    extra_criteria: Mapping[str, ExtraCriterion] = field(default_factory=dict)
    predictions: Mapping[str, Vote] = field(default_factory=dict)
    """Those of another run, which replace the folder's own."""
    overwrite: bool = False
    dataset_revision: str | None = None
    generator: dict[str, Any] | None = None
    sample: list[str] | None = None

    def preview(self) -> Preview:
        """Nothing is written."""
        exists = (self.folder / SUMMARY).exists()
        run = load_run(self.folder, check=False) if exists else Run(self.folder, self.folder.name)
        gated = run.gate is not None
        dropped = len(self._apply(run, closing=False).stale)
        return Preview(run, dropped, outdated=not exists or gated or bool(dropped))

    @contextmanager
    def editing(
        self, *, closing: bool = False, overwritten: Collection[tuple[str, str]] = ()
    ) -> Iterator[Run]:
        """`overwritten` has the task id and criterion of each result that must go although it matches.

        When `closing`, what does not match this command was put there by another, and is not dropped.
        """
        with editing(self.folder) as run:
            changes = self._apply(run, closing=closing)
            for task_id, criterion in overwritten:
                if task_id in run.active[criterion].results:
                    changes.drop_one(run.active[criterion], task_id)
            changes.before_summary()
            yield run
        changes.after_summary()

    def _apply(self, run: Run, *, closing: bool) -> "_Changes":
        changes = _Changes(run)
        run.extra_criteria |= self.extra_criteria
        _TaskUpdate(changes, self.submission, self.digest, self.overwrite, closing).apply()
        self._adopt_predictions(changes)
        if self.protocol == "physics" and not run.by_judge:
            changes.move_under_slugs()
        self._set_judges(changes, closing=closing)
        if self.protocol or self.ensembles.keys() >= set(PROTOCOLS["paper"].criteria):
            run.protocol_name = self.protocol or "paper"
        run.name, run.gate, run.dataset_revision = self.folder.name, None, self.dataset_revision
        run.outputs, run.camera = self.submission.folder, self.submission.camera
        run.generator, run.sample, run.input_notices = self.generator, self.sample, [*self.submission.notices]
        return changes

    def _adopt_predictions(self, changes: "_Changes") -> None:
        held = changes.run.predictions
        replaced = {key for key, adopted in self.predictions.items() if held.get(key, adopted) != adopted}
        for task_id in changes.run.tasks if replaced else ():
            changes.drop(task_id, lambda result: result.paid.prediction in replaced)
        held.update(self.predictions)

    def _set_judges(self, changes: "_Changes", *, closing: bool) -> None:
        for criterion, ensemble in self.ensembles.items():
            self._set_judge(changes, criterion, ensemble, closing=closing)
        run = changes.run
        if self.ensembles:
            screening = any(map(_screens, self.ensembles.values()))
            run.judgings = [j for j in run.judgings if has_voted(j) or _screens(j.settings) == screening]
        if len({_screens(judging.settings) for judging in run.judgings}) > 1:
            raise SetupError(
                f"{run.folder} cannot hold both screening estimates and judges' verdicts. {_ELSEWHERE}."
            )

    def _set_judge(
        self, changes: "_Changes", criterion: str, settings: EnsembleRecord, *, closing: bool
    ) -> None:
        run = changes.run
        slug = slug_of((judge["provider"], judge["model"]) for judge in settings["judges"])
        judging = run.judging(criterion, slug if run.by_judge else None) or Judging(criterion, slug)
        voted = [result for result in judging.results.values() if _has_votes(result)]
        if judging.slug != slug and any(not (result.imported and self.overwrite) for result in voted):
            raise SetupError(
                f"{run.folder} holds {criterion} verdicts by {judging.slug}, not {slug}. {_ELSEWHERE}."
            )
        if closing and judging.settings != settings and any(not result.imported for result in voted):
            raise SetupError(
                f"Another run has judged {criterion} in {run.folder} with other settings. {_ELSEWHERE}."
            )
        for task_id, result in list(judging.results.items()):
            if judging.slug != slug or (judging.settings != settings and not result.imported):
                changes.drop_one(judging, task_id)
        judging.slug, judging.settings = slug, settings
        run.judgings = [other for other in run.judgings if other is not judging] + [judging]


def has_voted(judging: Judging) -> bool:
    return any(map(_has_votes, judging.results.values()))


def _has_votes(result: Result) -> bool:
    return result.imported or any(tally.cast for tally in result.paid.tallies.values())


def _screens(settings: Mapping[str, Any] | None) -> bool:
    return bool(settings and settings["screening"])


class _Changes:
    """The run changes at once. Its files change only in `before_summary` and `after_summary`."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.stale: list[Path] = []
        self._copies: dict[Path, Path] = {}

    def drop(self, task_id: str, is_stale: Callable[[Result], bool] = lambda _: True) -> None:
        for judging in self.run.judgings:
            if task_id in judging.results and is_stale(judging.results[task_id]):
                self.drop_one(judging, task_id)

    def drop_one(self, judging: Judging, task_id: str) -> None:
        result = judging.results.pop(task_id)
        if not result.paid.verdicts:
            return
        path = report_path(self.run, judging, task_id)
        source = self._copies.pop(path, path)
        if result.imported:  # no stored vote could bring it back
            self._copies[kept_aside(path)] = source
        self.stale.append(source)

    def move_under_slugs(self) -> None:
        run, moved = self.run, replace(self.run, by_judge=True)
        for judging in run.judgings:
            for task_id in (task_id for task_id, result in judging.results.items() if result.paid.verdicts):
                self._copies[report_path(moved, judging, task_id)] = report_path(run, judging, task_id)
        run.by_judge = True

    def before_summary(self) -> None:
        for target, source in self._copies.items():
            with suppress(FileNotFoundError):
                write_bytes(target, source.read_bytes())
        for path in self.stale:
            path.unlink(missing_ok=True)

    def after_summary(self) -> None:
        for source in set(self._copies.values()) - set(self.stale):
            source.unlink(missing_ok=True)


@dataclass(frozen=True)
class _TaskUpdate:
    """Matches a run's tasks and videos with those of a command."""

    changes: _Changes
    submission: Submission
    digest: Digest
    overwrite: bool
    closing: bool

    def apply(self) -> None:
        run = self.changes.run
        current = {case.id: self._entry(case) for case in self.submission.cases if case.task}
        self._refuse_twins_over_hidden(current)
        self._refuse_another_model(current)
        tasks = {}
        for old in run.tasks.values():
            new = current.get(old.id)
            if self.closing and self._judged_meanwhile(old, new):
                tasks[old.id] = old
            elif new:
                tasks[old.id] = self._carry_over(old, new)
            else:
                self.changes.drop(old.id, lambda result: not result.imported)
                if old.annotations or self._has_verdicts(old):
                    tasks[old.id] = replace(old, digest=None, missing=False)
        # Until a task is listed, the map sets the order. Then new tasks go at the end.
        settled = any(task.listed for task in tasks.values())
        run.tasks = (tasks if settled else {}) | current | tasks
        known = tasks.keys() | {case.id for case in self.submission.cases}
        for task_id in {task_id for judging in run.judgings for task_id in judging.results} - known:
            self.changes.drop(task_id)

    def _entry(self, case: Case) -> TaskEntry:
        task = case.task
        assert task is not None
        requests = [case.requested_occlusion, case.requested_trigger, case.hiding]
        content = [task.level, task.video_prompt, *requests, task.camera_prompt, task.end_state]
        content += [task.expected_process] if task.expected_process else []
        return TaskEntry(
            id=case.id,
            level=task.level,
            occlusion=case.hiding,
            digest=json_sha256([*content, self.digest(task.frame)])[:16],
            missing=case.missing,
            video=case.video,
            frame=task.frame,
            derived=task.derived,
            prompt=task.camera_prompt if case.camera else task.video_prompt,
        )

    def _has_verdicts(self, task: TaskEntry) -> bool:
        judgings = self.changes.run.judgings
        return any(
            task.id in judging.results and judging.results[task.id].paid.verdicts for judging in judgings
        )

    def _refuse_twins_over_hidden(self, current: Mapping[str, TaskEntry]) -> None:
        """Either would take the other's place, even where their videos share an outputs folder."""
        run = self.changes.run
        of_twins = replace(run, tasks=dict(current)).of_twins
        if of_twins != run.of_twins and any(
            t.id not in current and self._has_verdicts(t) for t in run.tasks.values()
        ):
            held = "visible twins" if run.of_twins else "the benchmark's tasks, not for visible twins"
            raise SetupError(f"{run.folder} holds results for {held}. {_ELSEWHERE}.")

    def _refuse_another_model(self, current: Mapping[str, TaskEntry]) -> None:
        run = self.changes.run
        same_folder = run.outputs is None or run.outputs.resolve() == self.submission.folder.resolve()
        for old in (task for task in run.tasks.values() if task.annotations or self._has_verdicts(task)):
            video = current[old.id].video if old.id in current else None
            if old.video_sha256 and not same_folder and self.digest(video) != old.video_sha256:
                raise SetupError(
                    f"{run.folder} holds results for other videos, from {run.outputs}. {_ELSEWHERE}."
                )
            if not self.overwrite and self._reference_saw_another(old, video):
                raise SetupError(
                    f"{run.folder} holds the reference's results for another video than {video}. "
                    f"{_ELSEWHERE}, or replace them with --stevo-overwrite."
                )

    def _reference_saw_another(self, old: TaskEntry, video: Path | None) -> bool:
        """The reference keeps no hash, only the video's path and its last frame."""
        if old.digest or old.video_sha256 or old.video is None or video is None:
            return False
        seen, present = self.digest(old.video), self.digest(video)
        if seen != present if seen and present else old.video.parent.name != video.parent.name:
            return True
        frame = final_frame_path(self.changes.run.folder, old.id)
        if not (present and frame.is_file() and video.stat().st_mtime > frame.stat().st_mtime):
            return False
        from stevo_plugin.video.frames import ends_with

        return not ends_with(video, frame)

    def _judged_meanwhile(self, old: TaskEntry, new: TaskEntry | None) -> bool:
        """Another run has read a later map than this one did, and judged a video that it gained."""
        present = new.video if new else None
        ours = old.digest is not None and old.video_sha256 is not None and self._has_verdicts(old)
        return ours and self.digest(old.video) == old.video_sha256 != self.digest(present)

    def _carry_over(self, old: TaskEntry, new: TaskEntry) -> TaskEntry:
        new = replace(new, listed=old.listed, annotations=old.annotations, extra=old.extra)
        if old.listed:
            new.video_sha256 = self.digest(new.video)
        if old.video_sha256 and new.video_sha256 is None:
            # Our verdicts come back from the votes when the video does. The reference's could not.
            new.video_sha256 = old.video_sha256
            self.changes.drop(old.id, lambda r: not r.imported and (bool(r.paid.verdicts) or new.missing))
        elif earlier := self._replaced_video(old, new):
            self.changes.drop(old.id)
            # The reference's labels name no video, and one may stand in its file alone.
            for name, label in task_labels(self.changes.run, new).items():
                if label.answers or label.problem or name in new.annotations:
                    new.annotations.setdefault(name, dict(label.answers)).setdefault("video_sha256", earlier)
        elif new.digest != old.digest or new.missing or new.video_sha256 != old.video_sha256:
            self.changes.drop(old.id, lambda result: not result.imported)
        new.video = new.video or (old.video if old.digest is None else None)
        return new

    def _replaced_video(self, old: TaskEntry, new: TaskEntry) -> str | None:
        """The hash of the video that the folder's results are about, if the map now has another."""
        if not self._reference_saw_another(old, new.video):
            return old.video_sha256 if old.video_sha256 != new.video_sha256 else None
        seen = self.digest(old.video)
        return seen if seen and seen != new.video_sha256 else "unknown"
