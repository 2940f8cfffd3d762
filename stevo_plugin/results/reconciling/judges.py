"""Seating a call's judges in a run."""

from collections.abc import Mapping
from typing import Any

from stevo_plugin.errors import SetupError
from stevo_plugin.results.parsing import find_judging
from stevo_plugin.results.reconciling.changes import ELSEWHERE, Changes
from stevo_plugin.results.run import Judging, Result, Run, slug_of

Settings = Mapping[str, dict[str, Any]]


def seat_judges(changes: Changes, settings: Settings, *, overwrite: bool, closing: bool) -> None:
    for criterion, own in settings.items():
        _seat(changes, criterion, own, overwrite, closing)
    run = changes.run
    if settings:
        screening = any(map(_screens, settings.values()))
        run.judgings = [j for j in run.judgings if _has_voted(j) or _screens(j.settings) == screening]
    if len({_screens(judging.settings) for judging in run.judgings}) > 1:
        raise SetupError(
            f"{run.folder} cannot hold both screening estimates and judges' verdicts. {ELSEWHERE}."
        )


def unseat_silent_judges(run: Run) -> None:
    """A second judge that never answered does not take the scores from one that did."""
    run.judgings.sort(key=_has_voted)


def _seat(changes: Changes, criterion: str, settings: dict[str, Any], overwrite: bool, closing: bool) -> None:
    run = changes.run
    slug = slug_of((judge["provider"], judge["model"]) for judge in settings["judges"])
    judging = find_judging(run, criterion, slug if run.by_judge else None) or Judging(criterion, slug)
    voted = [result for result in judging.results.values() if _has_votes(result)]
    if judging.slug != slug and any(not (result.imported and overwrite) for result in voted):
        raise SetupError(
            f"{run.folder} holds {criterion} verdicts by {judging.slug}, not {slug}. {ELSEWHERE}."
        )
    if closing and judging.settings != settings and any(not result.imported for result in voted):
        raise SetupError(
            f"Another run has judged {criterion} in {run.folder} with other settings. {ELSEWHERE}."
        )
    for task_id, result in list(judging.results.items()):
        if judging.slug != slug or (judging.settings != settings and not result.imported):
            changes.drop_one(judging, task_id)
    judging.slug, judging.settings = slug, settings
    run.judgings = [other for other in run.judgings if other is not judging] + [judging]


def _has_voted(judging: Judging) -> bool:
    return any(map(_has_votes, judging.results.values()))


def _has_votes(result: Result) -> bool:
    return result.imported or any(tally.cast for tally in result.tallies.values())


def _screens(settings: Mapping[str, Any] | None) -> bool:
    return bool(settings and settings["screening"])
