"""The best checkpoint, those tied with it, and what to spend next, in words."""

from collections.abc import Iterator

from stevo_plugin.reporting.curve_findings import steps_text
from stevo_plugin.reporting.metric_names import metric_name
from stevo_plugin.scoring.best import Contest, Name, NextRound
from stevo_plugin.scoring.curve import Curve
from stevo_plugin.tables import percent, points_with_interval
from stevo_plugin.text import counted
from stevo_plugin.voting.usage import dollars

_MOST_NAMED = 12
# Past this, a round could tell only checkpoints apart that are told apart at a glance.
_WIDEST_USEFUL_GAP = 0.6


def against_best(contest: Contest[Name], name: Name) -> str:
    if name == contest.best:
        return "tied" if contest.level else "best"
    return "below" if contest.rivals[name].below else "tied"


def best_sentences(curve: Curve) -> Iterator[str]:
    """None with fewer than two points."""
    contest, metric = curve.contest, curve.metrics[0].name
    if contest is None:
        return
    rate = percent(curve.at[contest.best].final(metric).rate)
    name = metric_name(metric)
    so_far = "" if curve.complete else " so far"
    if contest.level:
        yield f"No checkpoint leads in {name}{so_far}: all {contest.entrants} are level, at {rate}%."
        return
    yield f"Best in {name}{so_far}: step {contest.best}, at {rate}%. {_ties_text(contest)}"
    last = contest.rivals.get(curve.judged[-1].step)
    if last and last.below:
        difference = points_with_interval(last.difference, last.ci95)
        yield f"The last checkpoint{so_far}, step {last.name}, is below it: {difference} points."
    yield (
        f"The tests allow for picking the best of {contest.entrants}. Its rate does not, and is likely too "
        "high: measure it again on a new seed."
    )


def next_round_text(curve: Curve) -> str | None:
    plan = curve.next_round
    if plan is None:
        return None
    if plan.visible_gap > _WIDEST_USEFUL_GAP:
        return f"To separate them, use more than {counted(plan.target.tasks, 'task')}."
    steps = steps_text(sorted(plan.finalists))
    text = (
        f"To separate the leaders, generate and track {steps} {_target_text(plan)}: "
        f"{counted(plan.videos, 'more video')}{_cost_text(curve, plan.videos)}. "
        f"That should show a gap of about {100 * plan.visible_gap:.0f} points."
    )
    if plan.gap < plan.visible_gap:
        text += f" The top two are now {100 * plan.gap:.0f} points apart, so they may stay tied."
    return text


def _ties_text(contest: Contest[int]) -> str:
    if not contest.tied:
        return "Every other judged checkpoint is below it."
    if len(contest.tied) == len(contest.rivals):
        return f"None can be told from it: {steps_text(sorted(contest.tied), _MOST_NAMED)}."
    return f"It cannot be told from {steps_text(sorted(contest.tied), _MOST_NAMED)}."


def _target_text(plan: NextRound[int]) -> str:
    tasks = f"on all {plan.target.tasks} tasks" if plan.all_tasks else f"with --sample {plan.target.tasks}"
    return f"{tasks}, with {plan.target.seeds} seeds each" if plan.target.seeds > 1 else tasks


def _cost_text(curve: Curve, videos: int) -> str:
    """At what a video has cost on this curve."""
    paid_videos, usage = curve.paid_videos
    if curve.screening or not paid_videos:
        return ""
    share = videos / paid_videos
    calls = f", about {round(share * usage.calls):,} calls"
    return f"{calls} and {dollars(share * usage.cost_usd)}" if usage.cost_usd else calls
