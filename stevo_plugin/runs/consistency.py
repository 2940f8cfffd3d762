"""A summary says some things twice. One that disagrees with itself has been edited or cut, and is refused."""

from collections.abc import Mapping
from typing import Any

from stevo_plugin.criteria.criterion import Metric
from stevo_plugin.runs.run import Judging, Run
from stevo_plugin.text import counted, some


def require_consistent(run: Run, content: Mapping[str, Any]) -> None:
    """`run` was read from `content`. Raises ValueError."""
    _require_every_task(run, content)
    accounted = {(each["criterion"], each["judge"]): each["items"].keys() for each in content["judgings"]}
    # The reference adds its verdicts to a summary and leaves `metrics` as it was.
    added_to = {
        name
        for name, judging in run.active.items()
        if judging.results.keys() - accounted.get((name, judging.slug), set())
    }
    for name, judging in run.active.items():
        if name not in added_to:
            _require_verdicts_of_votes(judging)
    for name, metric in run.metrics.items():
        criteria = {run.criterion_of(question) for question in metric.question_names}
        if name in content.get("metrics", {}) and not metric.share and not criteria & added_to:
            _require_same_counts(run, metric, criteria, content["metrics"][name])


def _require_every_task(run: Run, content: Mapping[str, Any]) -> None:
    """One that has lost some would be scored on the rest."""
    voted = [task_id for judging in run.judgings for task_id, r in judging.results.items() if r.tallies]
    named = [*content["protocol"]["tasks"], *(run.sample or ()), *voted]
    if lost := [task_id for task_id in dict.fromkeys(named) if task_id not in run.tasks]:
        raise ValueError(f"`tasks` has lost the entries of {counted(len(lost), 'task')}: {some(lost, 3)}")
    scored = content["protocol"]["tasks"].keys() - run.unscored_twins
    if len(scored) != (expected := content["coverage"]["tasks_expected"]):
        raise ValueError(f"it expects {expected} tasks, and names {len(scored)}")


def _require_verdicts_of_votes(judging: Judging) -> None:
    if judging.settings is None:
        return
    mode = judging.settings["ensemble_mode"]
    for task_id, result in judging.results.items():
        for question, tally in result.tallies.items():
            verdict = result.verdicts.get(question)
            voted = True if result.by_rule(question) else tally.verdict(mode)
            if verdict is not None and verdict != voted:
                raise ValueError(f"{question} of {task_id} is {str(verdict).lower()}, but {tally}")


def _require_same_counts(run: Run, metric: Metric, criteria: set[str], stored: Mapping[str, Any]) -> None:
    """A checksum, not a score. Releases differ on whether an unfinished or doubtful item counts."""
    judgings = [judging for name, judging in run.active.items() if name in criteria]
    expected = {task.id for task in run.expected}
    passed = failed = either = 0
    for task_id in run.tasks:
        results = [judging.results[task_id] for judging in judgings if task_id in judging.results]
        unfinished = any(task_id in judging.unfinished for judging in judgings)
        value = metric.met_by({name: v for result in results for name, v in result.verdicts.items()})
        is_sound = all(result.finished and not result.warning for result in results)
        if unfinished or task_id not in expected or not is_sound:
            either += 1
        elif value:
            passed += 1
        elif value is not None:
            failed += 1
    more_passed = stored["passed"] - passed
    more_failed = stored["judged"] - stored["passed"] - failed
    if min(more_passed, more_failed) < 0 or more_passed + more_failed > either:
        raise ValueError(
            f"its verdicts give {metric.name} {passed} of {passed + failed}, and its `metrics` say "
            f"{stored['passed']:g} of {stored['judged']}"
        )
    if stored["rate"] is not None and abs(stored["rate"] * stored["judged"] - stored["passed"]) > 1e-3:
        raise ValueError(f"the rate of {metric.name} does not follow from its counts")
