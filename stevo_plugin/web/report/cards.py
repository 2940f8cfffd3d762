"""All that the page shows of one task, and the tags that its filters look for."""

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from stevo_plugin.runs.labels import Label, read_labels
from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.web.report import wording
from stevo_plugin.web.report.changes import Change
from stevo_plugin.web.report.disputes import Dispute, disputes_of, metric_of
from stevo_plugin.web.report.footage import Footage, FootageLibrary
from stevo_plugin.web.report.funnel import Funnel
from stevo_plugin.web.report.votes import Finding, expected_process, finding_of

ANY = "any"
_MOST_THREADS = 8


@dataclass(frozen=True)
class Side:
    """A task as one run has it."""

    run: Run
    task: TaskEntry
    footage: Footage
    findings: dict[str, Finding]
    expected: str


@dataclass(frozen=True)
class Card:
    own: Side
    earlier: Side | None
    """The baseline's, where a verdict flipped."""
    flips: Mapping[str, Change]
    """By question and by metric."""
    frame: str | None
    labels: list[Label]
    disputes: Mapping[str, Dispute]
    exit: str
    """Where it left the funnel."""
    set_aside_at: str | None
    """The stage at which it lacked a verdict."""

    @property
    def skipping(self) -> int:
        """How many of its verdicts were settled before every vote was cast."""
        return sum(finding.skipped > 0 for finding in self.own.findings.values())

    @property
    def tags(self) -> str:
        return " ".join(sorted(set(self._tags())))

    def pictures(self) -> Iterator[str]:
        """Of the baseline's video only the strip is shown, which keeps a page of flipped tasks small."""
        if self.frame:
            yield self.frame
        if own := self.own.footage.filmstrip:
            yield from (still.picture for still in (*own.tiles, own.before, own.after))
        if self.earlier and (earlier := self.earlier.footage.filmstrip):
            yield from (still.picture for still in earlier.tiles)

    def _tags(self) -> Iterator[str]:
        run, task, findings = self.own.run, self.own.task, self.own.findings
        yield from (f"category.{task.category}", f"occlusion.{task.occlusion}", f"stage.{self.exit}")
        for name, questions in {
            ANY: tuple(findings),
            **{name: each.question_names for name, each in run.metrics.items()},
        }.items():
            asked = [findings[question] for question in questions if question in findings]
            yield from (f"{name}.split" for finding in asked if finding.split)
            yield from (f"{name}.early" for finding in asked if finding.skipped)
        for metric in run.protocol.metrics:
            yield f"{metric}.{run.metric_status(task, metric)}"
        for name, change in self.flips.items():
            yield from (f"{name}.{change}", f"{name}.flipped", f"{ANY}.{change}", f"{ANY}.flipped")
        for field, dispute in self.disputes.items():
            for scope in filter(None, (metric_of(field, run.protocol), field in findings and ANY)):
                yield from (f"{scope}.{dispute}", f"{scope}.disputed")
        if self.set_aside_at:
            yield f"{self.set_aside_at}.undecided"
        # Under no one criterion, a pass means all of them and any other outcome means at least one.
        yield from (f"{ANY}.{each.outcome}" for each in findings.values() if each.outcome != "passed")
        if self.exit == "passed":
            yield f"{ANY}.passed"


def questions_of(run: Run) -> list[str]:
    """The protocol's, and any others that the folder has judged."""
    return [
        name
        for name in wording.QUESTIONS
        if name in run.protocol.questions or run.criterion_of(name) in run.active
    ]


def make_cards(
    run: Run,
    baseline: Run | None,
    flips: Mapping[str, Mapping[str, Change]],
    funnel: Funnel,
    library: FootageLibrary,
) -> Iterator[Card]:
    """In the tasks' order, each as soon as it is ready."""
    labels, exits = read_labels(run).current, funnel.exits()
    set_aside = {task_id: stage.metric for stage in funnel.stages for task_id in stage.undecided}

    def card(task: TaskEntry) -> Card:
        flipped = flips.get(task.id, {})
        return Card(
            own=_side(run, task, library),
            earlier=_side(baseline, baseline.tasks[task.id], library) if baseline and flipped else None,
            flips=flipped,
            frame=library.initial_frame(task.frame),
            labels=labels.get(task.id, []),
            disputes=disputes_of(run, task.id, labels.get(task.id, [])),
            exit=exits[task.id],
            set_aside_at=set_aside.get(task.id),
        )

    # Decoding releases the interpreter's lock. After an error or Ctrl-C, the waiting tasks are dropped.
    pool = ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1))
    try:
        yield from pool.map(card, run.tasks.values())
    finally:
        pool.shutdown(cancel_futures=True)


def _side(run: Run, task: TaskEntry, library: FootageLibrary) -> Side:
    findings = {question: finding_of(run, task, question) for question in questions_of(run)}
    return Side(run, task, library.prepare(task), findings, expected_process(run, task))
