"""A model against its baseline: the change in each metric, and the tasks that flipped."""

from dataclasses import dataclass
from typing import Literal

from stevo_plugin.reporting.gate import GateReport
from stevo_plugin.scoring.cautions import Caution, drift, imported_verdicts
from stevo_plugin.scoring.differences import Mismatch, differences, unpairable
from stevo_plugin.scoring.figures import Unfinished
from stevo_plugin.scoring.paired import ALPHA, Paired, holm, task_pairs
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.web.report.videos import ShownVideo, videos_of

Change = Literal["worse", "better"]


@dataclass(frozen=True)
class Changes:
    paired: dict[str, Paired]
    """By metric, where it is final in both and some task has it in both."""
    decided: dict[str, Change]
    """The metrics whose change is shown to be real, by the gate where it gates them."""
    unfinished: list[str]
    """The metrics that have no change yet."""
    flips: dict[str, dict[str, Change]]
    """By task and then by metric, over all seeds."""
    counterparts: dict[str, ShownVideo]
    """By video, the baseline's video that it is shown beside."""
    flipped_tasks: list[str]
    differences: list[Mismatch]
    """Why the runs are not comparable."""
    cautions: list[Caution]
    pairable: bool
    """False where one id stands for different tasks, as in a camera run and a text run."""


def changes_from(baseline: AnswerTable, model: AnswerTable, gate: GateReport | None) -> Changes:
    """`gate` is the one that was decided against this baseline, if any was."""
    paired = {name: Paired(pairs) for name in model.metrics if (pairs := task_pairs(model, baseline, name))}
    flips: dict[str, dict[str, Change]] = {task_id: {} for task_id in model.tasks}
    for metric, pairing in paired.items():
        for task_id in pairing.flipped(-1):
            flips[task_id][metric] = "worse"
        for task_id in pairing.flipped(1):
            flips[task_id][metric] = "better"

    run, earlier = model.runs[0], baseline.runs[0]
    pairable = not unpairable(run, earlier)
    counterparts = _counterparts(baseline, model) if pairable else {}
    if len(model.seeds) == len(baseline.seeds) == 1:
        # One verdict against one is a flip even while its metric is unfinished.
        for video in videos_of(model):
            flips[video.task.id] |= question_flips(video, counterparts.get(video.id))

    shared = [task for task in model.tasks.values() if task.id in baseline.tasks]
    return Changes(
        paired=paired,
        decided=_decided(paired, gate),
        unfinished=[
            name
            for name in model.metrics
            if any(isinstance(side.figure(name, shared), Unfinished) for side in (model, baseline))
        ],
        flips=flips,
        counterparts=counterparts,
        flipped_tasks=[task_id for task_id, found in flips.items() if found],
        differences=differences(run, earlier, paired, model.tasks),
        cautions=[
            *drift(run, earlier, paired, model.tasks),
            *imported_verdicts(earlier, paired, model.tasks),
        ],
        pairable=pairable,
    )


def question_flips(video: ShownVideo, earlier: ShownVideo | None) -> dict[str, Change]:
    """A flip needs a verdict on both sides."""
    flips: dict[str, Change] = {}
    if earlier is None:
        return flips
    for name in video.run.questions.keys() & earlier.run.questions.keys():
        before, after = earlier.row(name).passed, video.row(name).passed
        if before is not None and after is not None and before != after:
            flips[name] = "better" if after else "worse"
    return flips


def _counterparts(baseline: AnswerTable, model: AnswerTable) -> dict[str, ShownVideo]:
    """Seeds are set side by side in the order in which they were given."""
    theirs = {(video.task.id, video.seed.number): video for video in videos_of(baseline)}
    found = {}
    for video in videos_of(model):
        earlier = theirs.get((video.task.id, video.seed.number % len(baseline.seeds)))
        if earlier and earlier.task.derived == video.task.derived:
            found[video.id] = earlier
    return found


def _decided(paired: dict[str, Paired], gate: GateReport | None) -> dict[str, Change]:
    decided: dict[str, Change] = {}
    adjusted = holm([pairing.p_two_sided for pairing in paired.values()])
    for (metric, pairing), p_adjusted in zip(paired.items(), adjusted, strict=True):
        if p_adjusted <= ALPHA:
            decided[metric] = "worse" if pairing.difference < 0 else "better"
    for check in gate.comparisons if gate else ():
        if check.category or check.status == "not gated":
            continue
        if check.status == "failed":
            decided[check.metric] = "worse"
        elif decided.get(check.metric) == "worse":
            del decided[check.metric]
    return decided
