"""A gate's findings, in words."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, assert_never

from stevo_plugin.gate import findings as found
from stevo_plugin.gate.result import Gap
from stevo_plugin.reporting.cautions import caution_text
from stevo_plugin.reporting.differences import mismatches_text
from stevo_plugin.reporting.metric_names import metric_name
from stevo_plugin.reporting.notices import notice_text
from stevo_plugin.tables import percent
from stevo_plugin.text import counted, some

_GAPS_DECIDE = "The tasks without a verdict decide this."
_REMEDIES: dict[found.Remedy, str] = {
    "raise_floor": "raise a floor",
    "add_baseline": "add --stevo-baseline",
    "watch_every_question": "drop --stevo-gate-metrics to watch every question",
    "narrow_margins": "lower --stevo-margin",
    "judge_more_criteria": "judge more criteria in both runs",
    "judge_more_tasks": "judge more tasks and seeds",
    "add_floor": "set a --stevo-min above 0",
}


class Worded(NamedTuple):
    clause: str
    """What was found, fit to stand inside a sentence."""
    advice: str = ""
    """Whole sentences that follow it."""
    opens_with_name: bool = False
    """Its first word is a metric's or a run's name, which keeps its case."""

    def __str__(self) -> str:
        opening = self.clause if self.opens_with_name else self.clause[:1].upper() + self.clause[1:]
        return f"{opening}. {self.advice}".rstrip()


def listed(names: Sequence[str], word: str = "and", *, most: int = 8) -> str:
    shown = [*names[:most], f"{len(names) - most} more"] if len(names) > most else names
    return f"{', '.join(shown[:-1])} {word} {shown[-1]}" if len(shown) > 1 else shown[0]


def metrics_listed(keys: Sequence[str], *, most: int = 8) -> str:
    return listed([metric_name(key) for key in keys], most=most)


def cause_words(cause: found.GateCause) -> Worded:
    if isinstance(cause, found.CheckFinding):
        return check_words(cause)
    match cause:
        case found.CommandUnfinished():
            return Worded(cause.reason.removesuffix("."))
        case found.VerdictsPending():
            clause = f"a batch job has yet to decide {counted(cause.items, 'item')}"
            return Worded(clause, "To collect it, judge the run again.")
        case found.TooManyGaps():
            advice = f"Judge what is lacking, or raise --stevo-allow-missing, which is {cause.allowed}."
            if cause.doubtful:
                advice += f" To ask its doubtful votes again, judge the {cause.side} again, with a key."
            return Worded(f"the {cause.side} has {counted(cause.tasks, 'task')} without a verdict", advice)
        case found.ExpectedTasksUnknown():
            return Worded(
                "the reference leaves out the tasks that it failed on, so the expected ones are unknown",
                "Record them with `python -m eval.eval_cli --outputs FOLDER --init`, then gate again.",
            )
        case found.OneSeedTwice():
            clause = f"{cause.first} and {cause.second} hold the same videos, which are one seed"
            return Worded(clause, "Give them once.", opens_with_name=True)
        case found.BaselineJudgedDifferently():
            return Worded("the baseline has no verdicts under this run's protocol")
        case found.NeverJudged():
            clause = f"no task has a verdict for {metrics_listed(cause.targets)}"
            return Worded(clause, "Judge it, or gate on another metric.")
        case found.NothingCouldFail():
            blind = metrics_listed(cause.targets, most=3)
            return Worded(
                f"no result could have failed it, since it is blind on {blind}",
                f"For a gate that can fail, {listed([_REMEDIES[each] for each in cause.remedies], 'or')}.",
            )
        case _:
            assert_never(cause)


def check_words(finding: found.CheckFinding) -> Worded:
    advice = ""
    match finding:
        case found.BelowFloor():
            clause = f"is {100 * finding.rate:.4g}%, below its floor of {100 * finding.minimum:g}%"
            advice = _GAPS_DECIDE if finding.gaps_decide else ""
        case found.FloorAlwaysMet():
            clause, advice = f"cannot miss a floor of {100 * finding.minimum:g}%", "Raise it."
            if finding.by_rule:
                clause += f", since {percent(finding.by_rule)}% of its tasks pass by rule"
        case found.SignificantDrop():
            clause = _dropped(finding)
            advice = _GAPS_DECIDE if finding.gaps_decide else ""
        case found.DropWithinMargin():
            clause = f"{_dropped(finding)}, within its margin"
        case found.DropNotRuledOut():
            clause = (
                f"may have dropped by as much as {percent(finding.largest_drop)} points, and its margin is "
                f"{100 * finding.margin:g}"
            )
            advice = _GAPS_DECIDE if finding.gaps_decide else ""
        case found.TooFewScenes():
            scenes = counted(finding.scenes, "scene")
            clause = f"covers {scenes}, and no drop can be significant with fewer than {finding.needed}"
        case found.TooFewScenesToPass():
            scenes, drop = counted(finding.scenes, "scene"), f"{100 * finding.margin:g} points"
            clause = f"covers {scenes}, and it takes {finding.needed} to rule out a drop of {drop}"
        case found.TooFewPasses():
            scenes = counted(finding.scenes, "scene")
            clause = f"passes in {scenes} of the baseline, too few for a drop to show"
        case found.MarginTooWide():
            clause = (
                f"can drop by {percent(finding.possible_drop)} points at most, which is within its margin"
            )
            advice = "Lower --stevo-margin."
        case _:
            assert_never(finding)
    return Worded(f"{metric_name(finding.target)} {clause}", advice, opens_with_name=True)


def _dropped(finding: found.SignificantDrop | found.DropWithinMargin) -> str:
    return f"dropped from {percent(finding.baseline_rate)}% to {percent(finding.candidate_rate)}%"


def warning_texts(cautions: Sequence[found.GateCaution], *, several_seeds: bool) -> list[str]:
    """Metrics that are left out for one reason share a sentence."""
    return list(dict.fromkeys(_warning_text(each, cautions, several_seeds) for each in cautions))


def _warning_text(
    caution: found.GateCaution, others: Sequence[found.GateCaution], several_seeds: bool
) -> str:
    if isinstance(caution, found.TooFewPasses):
        blind = metrics_listed([each.target for each in others if isinstance(each, found.TooFewPasses)])
        return f"The baseline passes {blind} in too few scenes for a drop to show."
    if isinstance(caution, found.CheckFinding):
        return str(check_words(caution))
    match caution:
        case found.MetricLeftOut():
            metrics = _sharing(caution, others)
            verb = "is" if len(metrics) == 1 else "are"
            return f"{metrics_listed(metrics)} {verb} not gated, because {left_out_text(caution)}."
        case found.TasksLeftOut():
            return (
                f"The gate on {metrics_listed(_sharing(caution, others))} leaves out "
                f"{counted(len(caution.task_ids), 'task')} ({some(caution.task_ids)}), where a run has no "
                "verdict to compare."
            )
        case found.FewerQuestions():
            return f"{metric_name(caution.target)} counts only {metrics_listed(caution.made_of)}."
        case found.VideosOfBaseline():
            verb = "is" if len(caution.task_ids) == 1 else "are"
            return (
                f"{len(caution.task_ids)} of the {counted(caution.videos, 'video')} of {caution.run} {verb} "
                f"also the baseline's: {some(caution.task_ids)}. Check that these are the new outputs."
            )
        case found.InputNotice():
            text = notice_text(caution.notice)
            if caution.side == "baseline":
                return f"In the baseline {caution.run}: {text}"
            return f"{caution.run}: {text}" if several_seeds else text
        case _:
            return caution_text(caution)


def _sharing(caution: found.MetricLeftOut | found.TasksLeftOut, others: Sequence[object]) -> list[str]:
    """The metrics of which the same was found."""
    return [
        each.metric
        for each in others
        if isinstance(each, found.MetricLeftOut | found.TasksLeftOut)
        and replace(each, metric=caution.metric) == caution
    ]


def left_out_text(finding: found.MetricLeftOut) -> str:
    match finding.why:
        case "not_selected":
            return "no item is selected for a needed question"
        case "not_in_baseline":
            return "the baseline has no judge's verdict for a needed question"
        case "judged_differently":
            return f"the runs differ in {mismatches_text(finding.differences)}"
        case "no_shared_verdict":
            return "no task has a judge's verdict for it in both runs"
        case _:
            assert_never(finding.why)


def gap_text(gap: Gap) -> str:
    match gap.cause:
        case "missing":
            return "no video"
        case "error":
            return f"error in {gap.subject}"
        case "pending":
            return f"a batch job pending in {gap.subject}"
        case "cut_off":
            return f"{gap.subject} was not finished"
        case "stale":
            return f"discarded votes in {gap.subject}"
        case "doubtful":
            return f"a doubtful vote in {gap.subject}"
        case "no_verdict" | "abstained" | "not_selected":
            return f"no verdict for {gap.subject}"
        case _:
            assert_never(gap.cause)
