"""The reference's inter-rater table: raters picked by name, on the tasks that all of them answered."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from statistics import fmean
from typing import Any

from stevo_plugin.agreement.figures import FIELDS
from stevo_plugin.agreement.raters import ACTIVE_JUDGE, MAJORITY, Rater, RunRaters, confusion
from stevo_plugin.errors import SetupError

_MEASURES = ("accuracy", "balanced_accuracy", "kappa", "ac1")


def among(raters: RunRaters, names: Sequence[str]) -> list[dict[str, Any]]:
    """A row for each field, with each measure averaged over the pairs for which it is defined."""
    judges_first = sorted(_named(raters, names), key=lambda rater: not rater.is_judge)
    return [row for field in FIELDS if (row := _row(judges_first, field))]


def _named(raters: RunRaters, names: Sequence[str]) -> list[Rater]:
    everyone = [*raters.side_by_side(), *raters.people.each]
    if raters.run.judgings:
        everyone.append(replace(raters.judge, name=ACTIVE_JUDGE))
    if raters.people.each:
        everyone.append(raters.people.majority)
    known = {rater.name: rater for rater in everyone}
    if unknown := [name for name in names if name not in known]:
        raise SetupError(
            f"{raters.run.name} has no rater {unknown[0]!r} outside the split-vote queue. "
            f"It has: {', '.join(known) or 'none'}."
        )
    if len(set(names)) < 2:
        raise SetupError(f"--raters needs two different names or more, from: {', '.join(known)}.")
    if MAJORITY in names and (voters := [each.name for each in raters.people.each if each.name in names]):
        raise SetupError(
            f"{voters[0]} is part of {MAJORITY}, and would agree with their own vote. "
            f"Name the people, or set {MAJORITY} against a judge."
        )
    return [known[name] for name in dict.fromkeys(names)]


def _row(raters: Sequence[Rater], field: str) -> dict[str, Any] | None:
    shared = set.intersection(*(set(rater.on(field)) for rater in raters))
    if not shared:
        return None
    narrowed = [replace(rater, answers={task: rater.answers[task] for task in shared}) for rater in raters]
    pairs = [
        confusion(first, second, field).figures(against_truth=first.is_judge and not second.is_judge)
        for first, second in combinations(narrowed, 2)
    ]
    defined = {name: [pair[name] for pair in pairs if pair[name] is not None] for name in _MEASURES}
    means = {name: fmean(values) if values else None for name, values in defined.items()}
    return {"field": field, "tasks": len(shared), **means}
