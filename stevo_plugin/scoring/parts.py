"""The part of a run that bears on a score."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from stevo_plugin.runs.run import Judging, Run


def criteria_of(run: Run, metrics: Iterable[str]) -> list[str]:
    """The criteria whose verdicts these metrics are made of."""
    known = run.metrics
    needed = {name for metric in metrics if metric in known for name in known[metric].question_names}
    return [name for name, each in run.criteria.items() if needed.intersection(each.verdict_names)]


def without_twins(run: Run) -> Run:
    """Without the visible twins that stand beside hidden tasks, or their errors."""
    return _without(run, twins) if (twins := run.unscored_twins) else run


def scored_part(run: Run) -> Run:
    """The run cut down to the tasks that its scores cover: its sample if it has one, with no stray twin."""
    run = without_twins(run)
    return run if run.sample is None else _without(run, run.tasks.keys() - set(run.sample))


def _without(run: Run, task_ids: Collection[str]) -> Run:
    return replace(
        run,
        tasks={task_id: task for task_id, task in run.tasks.items() if task_id not in task_ids},
        judgings=[_judging_without(judging, task_ids) for judging in run.judgings],
    )


def _judging_without(judging: Judging, task_ids: Collection[str]) -> Judging:
    return replace(
        judging,
        results={t: result for t, result in judging.results.items() if t not in task_ids},
        unfinished={t: why for t, why in judging.unfinished.items() if t not in task_ids},
    )


def with_judges_of(run: Run, other: Run) -> Run:
    """Where `run` keeps several judges side by side, score it by those that `other` uses."""
    wanted = {(judging.criterion, judging.slug) for judging in other.active.values()}
    return replace(run, judgings=sorted(run.judgings, key=lambda j: (j.criterion, j.slug) in wanted))


def sample_size(runs: Sequence[Run]) -> int | None:
    """None unless every seed is a sample."""
    sizes = [len(run.sample) for run in runs if run.sample is not None]
    return max(sizes) if len(sizes) == len(runs) else None
