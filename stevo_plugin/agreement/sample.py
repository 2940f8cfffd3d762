"""The random sample: the seeded order in which videos are offered, and the part of it that was reached."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from stevo_plugin.criteria.protocols import Protocol
from stevo_plugin.digests import json_sha256
from stevo_plugin.runs.labels import RANDOM, Label


def draw_of(task_id: str, seed: int) -> str:
    """A task's place in the random order. It depends on nothing else, so the order is the same for every
    person and every run, and stays random as a run gains tasks. It is part of the label format:
    which tasks were skipped is worked out from it."""
    return json_sha256([seed, task_id])


def random_sample(
    population: Iterable[str], labels: Mapping[str, Sequence[Label]], protocol: Protocol, metric: str
) -> dict[str, float | None]:
    """Every task up to the furthest one answered in the random queue, with people's majority as 1 or 0.

    Hard videos are the ones that get skipped or tied, so dropping either would bias the sample.
    A tie is 0.5, and a task that was passed over is None.
    """
    tasks = list(population)
    answers: dict[str, list[bool]] = {}
    furthest: dict[int, str] = {}
    for task_id in tasks:
        for label in labels.get(task_id, ()):
            value = protocol.metrics[metric].value(label.answers)
            if label.queue == RANDOM and label.seed is not None and value is not None:
                answers.setdefault(task_id, []).append(bool(value))
                furthest[label.seed] = max(furthest.get(label.seed, ""), draw_of(task_id, label.seed))
    return {
        task_id: _vote(answers[task_id]) if task_id in answers else None
        for task_id in tasks
        if any(draw_of(task_id, seed) <= last for seed, last in furthest.items())
    }


def _vote(answers: Sequence[bool]) -> float:
    share = fmean(answers)
    return share if share == 0.5 else float(share > 0.5)
