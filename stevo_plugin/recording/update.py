"""Bringing a run folder up to date with a command's videos, tasks and judges, so two models never mix."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from stevo_plugin.benchmark.submission import Submission
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.extra import ExtraCriterion
from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.errors import SetupError
from stevo_plugin.recording.changes import RunChanges
from stevo_plugin.recording.editing import editing
from stevo_plugin.recording.task_update import ELSEWHERE, Digest, TaskUpdate
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.input_findings import VideosAbsent
from stevo_plugin.runs.layout import STORE, SUMMARY
from stevo_plugin.runs.reference import slug_of
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import Judging, Run
from stevo_plugin.runs.summary_format import EnsembleRecord, judge_names
from stevo_plugin.voting.store import Vote

_USUAL_FPS = 1
"""A user who sets it turns off the extra frames for a hiding, and Gemini's settings look the same."""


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
    store: Path | None = None
    commit: str | None = None
    """Of the checkout that gives the authors' prompts."""
    weights: Mapping[str, str] = field(default_factory=dict)
    """By judge, those behind this command's votes, where its server has said."""

    def preview(self) -> Preview:
        """Nothing is written."""
        exists = (self.folder / SUMMARY).exists()
        run = load_run(self.folder, check=False) if exists else Run(self.folder, self.folder.name)
        gated = run.gate is not None
        dropped = len(self._apply(run).stale)
        return Preview(run, dropped, outdated=not exists or gated or bool(dropped))

    @contextmanager
    def editing(self, *, overwritten: Collection[tuple[str, str]] = ()) -> Iterator[Run]:
        """`overwritten` has the task id and criterion of each result that must go although it matches."""
        with editing(self.folder) as run:
            changes = self._apply(run)
            for task_id, criterion in overwritten:
                if task_id in run.active[criterion].results:
                    changes.drop_one(run.active[criterion], task_id)
            changes.before_summary()
            yield run
        changes.after_summary()

    def _apply(self, run: Run) -> RunChanges:
        changes = RunChanges(run)
        run.extra_criteria |= self.extra_criteria
        absent = TaskUpdate(changes, self.submission, self.digest, self.overwrite).apply()
        self._keep_one_set_of_prompts(run)
        self._adopt_predictions(changes)
        if self.protocol == "physics" and not run.by_judge:
            changes.move_under_slugs()
        self._set_judges(changes)
        if self.protocol or self.ensembles.keys() >= set(PROTOCOLS["paper"].criteria):
            run.protocol_name = self.protocol or "paper"
        self._describe(run, absent)
        return changes

    def _describe(self, run: Run, absent: Sequence[str]) -> None:
        run.name = self.folder.name
        run.gate = None
        run.dataset_revision = self.dataset_revision
        run.outputs = self.submission.folder
        run.camera = self.submission.camera
        run.sample = self.sample
        run.store = None if self.store == self.folder.parent / STORE else self.store
        if self.generator or not absent:  # the manifest may have gone with the videos
            run.generator = self.generator
        run.input_notices = []
        run.input_findings = list(self.submission.findings)
        if absent:
            run.input_findings.append(VideosAbsent(tuple(absent)))

    def _keep_one_set_of_prompts(self, run: Run) -> None:
        asking = [each for name, each in self.ensembles.items() if name in CRITERIA and not each["screening"]]
        if not asking:
            return
        by_authors = "prompts" in asking[0]
        for judging in list(run.judgings):
            has_prompts = judging.settings and judging.criterion in CRITERIA and not judging.screening
            if not has_prompts or judging.by_authors == by_authors:
                continue
            if any(result.last_with_votes.has_votes for result in judging.results.values()):
                held, fix = "pytest-stevo's rubrics", "leave out"
                if judging.by_authors:
                    held, fix = "the authors' prompts", "add"
                raise SetupError(
                    f"{run.folder} holds verdicts under {held}. {ELSEWHERE}, or {fix} --stevo-reference."
                )
            # It has no vote of its own to lose. Any verdicts that the reference cast stay.
            judging.settings, judging.commit = None, None
            judging.results = {task_id: each for task_id, each in judging.results.items() if each.imported}
            judging.unfinished.clear()
            if not judging.results:
                run.judgings.remove(judging)

    def _adopt_predictions(self, changes: RunChanges) -> None:
        held = changes.run.predictions
        replaced = {key for key, adopted in self.predictions.items() if held.get(key, adopted) != adopted}
        if replaced:
            for task_id in changes.run.tasks:
                changes.drop(task_id, lambda result: result.last_with_votes.prediction in replaced)
        held.update(self.predictions)

    def _set_judges(self, changes: RunChanges) -> None:
        for criterion, ensemble in self.ensembles.items():
            self._set_judge(changes, criterion, ensemble)
        run = changes.run
        if self.ensembles:
            screening = any(map(_screens, self.ensembles.values()))
            run.judgings = [j for j in run.judgings if has_voted(j) or _screens(j.settings) == screening]
        if len({_screens(judging.settings) for judging in run.judgings}) > 1:
            raise SetupError(
                f"{run.folder} cannot hold both screening estimates and judges' verdicts. {ELSEWHERE}."
            )

    def _set_judge(self, changes: RunChanges, criterion: str, settings: EnsembleRecord) -> None:
        run = changes.run
        slug = slug_of((judge["provider"], judge["model"]) for judge in settings["judges"])
        judging = run.judging(criterion, slug if run.by_judge else None) or Judging(criterion, slug)
        voted = [result for result in judging.results.values() if _has_votes(result)]
        if judging.slug != slug and any(not (result.imported and self.overwrite) for result in voted):
            raise SetupError(
                f"{run.folder} holds {criterion} verdicts by {judging.slug}, not {slug}. {ELSEWHERE}."
            )
        weights = {name: self.weights[name] for name in judge_names(settings) if name in self.weights}
        other_weights = any(judging.weights.get(name, each) != each for name, each in weights.items())
        changed = judging.settings != settings or other_weights
        for task_id, result in list(judging.results.items()):
            if judging.slug != slug or (changed and not result.imported):
                changes.drop_one(judging, task_id)
        judging.weights = weights if changed else judging.weights | weights
        if judging.slug != slug:
            judging.unfinished.clear()
        judging.slug, judging.settings = slug, settings
        judging.commit = self.commit if judging.by_authors else None
        run.judgings = [other for other in run.judgings if other is not judging] + [judging]


def absent_videos(run: Run) -> set[str]:
    """The tasks that keep their verdicts although the last update did not find their videos."""
    return {
        task_id for each in run.input_findings if isinstance(each, VideosAbsent) for task_id in each.task_ids
    }


def note_frames_checked(judging: Judging, checked: Collection[str], fps: float | None) -> None:
    """`checked` are the tasks that this command recorded. Any other keeps an earlier release's verdict."""
    if fps == _USUAL_FPS and not (judging.screening or judging.by_authors):
        judging.usual_frames_only = True
    elif judging.usual_frames_only:
        kept = (result for task_id, result in judging.results.items() if task_id not in checked)
        judging.usual_frames_only = any(result.has_votes and result.status != "passed" for result in kept)


def has_voted(judging: Judging) -> bool:
    return any(map(_has_votes, judging.results.values()))


def _has_votes(result: Result) -> bool:
    return result.imported or result.last_with_votes.has_votes


def _screens(settings: Mapping[str, Any] | None) -> bool:
    return bool(settings and settings["screening"])
