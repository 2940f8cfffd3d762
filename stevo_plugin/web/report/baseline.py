"""A model against its baseline: the change in each metric, and the tasks that flipped."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Literal

from stevo_plugin.reporting.gate import GateReport
from stevo_plugin.scoring.cautions import Caution, drift, imported_verdicts
from stevo_plugin.scoring.differences import Mismatch, differences, unpairable
from stevo_plugin.scoring.figures import Unfinished
from stevo_plugin.scoring.paired import ALPHA, Pair, Paired, holm, task_pairs
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.scoring.unseen_hidings import unseen_hidings_between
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
    """By video and then by metric. A task's flip over all seeds is put down to the seeds that show it."""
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
    pairs = {name: found for name in model.metrics if (found := task_pairs(model, baseline, name))}
    paired = {name: Paired(found) for name, found in pairs.items()}
    videos = videos_of(model)
    flips: dict[str, dict[str, Change]] = {video.id: {} for video in videos}
    for metric, pairing in paired.items():
        for video_id, change in _flipped_videos(videos, pairs[metric], pairing).items():
            flips[video_id][metric] = change

    run, earlier = model.runs[0], baseline.runs[0]
    pairable = not unpairable(run, earlier)
    counterparts = _counterparts(baseline, videos, flips) if pairable else {}
    if len(model.seeds) == len(baseline.seeds) == 1:
        # One verdict against one is a flip even while its metric is unfinished.
        for video in videos:
            for name, change in question_flips(video, counterparts.get(video.id)).items():
                question = run.questions[name]
                flips[video.id][(question.metric or question).name] = change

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
        flipped_tasks=list(dict.fromkeys(video.task.id for video in videos if flips[video.id])),
        differences=[
            *differences(run, earlier, paired, model.tasks),
            *unseen_hidings_between(run, earlier, model.tasks),
        ],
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


def _flipped_videos(
    videos: Sequence[ShownVideo], pairs: Sequence[Pair], pairing: Paired
) -> dict[str, Change]:
    """Of a task that got worse, the seeds below the baseline's mean, and the reverse. There is always one."""
    worse, better = set(pairing.flipped(-1)), set(pairing.flipped(1))
    by_task = {pair.task_id: pair for pair in pairs if pair.task_id in worse or pair.task_id in better}
    found: dict[str, Change] = {}
    for video in videos:
        if pair := by_task.get(video.task.id):
            value, before = pair.candidate[video.seed.number], mean(pair.baseline)
            if pair.task_id in worse and value < before:
                found[video.id] = "worse"
            elif pair.task_id in better and value > before:
                found[video.id] = "better"
    return found


def _counterparts(
    baseline: AnswerTable, videos: Sequence[ShownVideo], flips: Mapping[str, Mapping[str, Change]]
) -> dict[str, ShownVideo]:
    theirs: dict[tuple[str, bool], list[ShownVideo]] = defaultdict(list)
    for earlier in videos_of(baseline):
        theirs[earlier.task.id, earlier.task.derived].append(earlier)
    return {
        video.id: _clearest_contrast(video, seeds, flips[video.id])
        for video in videos
        if (seeds := theirs.get((video.task.id, video.task.derived)))
    }


def _clearest_contrast(
    video: ShownVideo, seeds: Sequence[ShownVideo], flips: Mapping[str, Change]
) -> ShownVideo:
    """The baseline's seed that shows most of the video's flips. In a tie, the one given in the same place."""

    def rank(earlier: ShownVideo) -> tuple[int, bool]:
        seen = question_flips(video, earlier)
        shown = sum(
            any(seen.get(name) == change for name in video.seed.metrics[metric].question_names)
            for metric, change in flips.items()
        )
        return shown, earlier.seed.number == video.seed.number

    return max(seeds, key=rank)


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
