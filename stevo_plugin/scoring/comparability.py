"""What stands between two runs and a fair comparison, or their use as seeds of one model."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from stevo_plugin.criteria.protocols import METRICS
from stevo_plugin.errors import SetupError
from stevo_plugin.runs.run import Judging, Run
from stevo_plugin.runs.summary import model_versions
from stevo_plugin.text import counted, some


def criteria_of(run: Run, metrics: Iterable[str]) -> list[str]:
    """The criteria whose verdicts these metrics are made of."""
    needed = {run.criterion_of(name) for metric in metrics for name in run.metrics[metric].question_names}
    return [name for name in run.criteria if name in needed]


def with_judges_of(run: Run, other: Run) -> Run:
    """Where `run` keeps several judges side by side, let those of `other` speak."""
    wanted = {(judging.criterion, judging.slug) for judging in other.active.values()}
    return replace(run, judgings=sorted(run.judgings, key=lambda j: (j.criterion, j.slug) in wanted))


def differences(first: Run, second: Run, metrics: Collection[str], task_ids: Iterable[str]) -> list[str]:
    """Known differences that bear on these metrics and tasks, each as "what: first's against second's"."""
    found = []
    if any(first.metrics[metric] != second.metrics[metric] for metric in metrics):
        found.append(f"protocol: {first.protocol_name} against {second.protocol_name}")
    if {first.camera, second.camera} == {True, False}:
        found.append("camera mode: on against off" if first.camera else "camera mode: off against on")
    criteria_by_difference: dict[str, list[str]] = {}
    for name in criteria_of(first, metrics):
        if name in first.active and name in second.active:
            for difference in judging_differences(first.active[name], second.active[name]):
                criteria_by_difference.setdefault(difference, []).append(name)
    found += [f"{text} ({', '.join(names)})" for text, names in criteria_by_difference.items()]
    if changed := [task_id for task_id in task_ids if _task_differs(first, second, task_id)]:
        found.append(f"task content: {some(changed)}")
    return found


def judging_differences(first: Judging, second: Judging) -> Iterator[str]:
    if first.settings is None or second.settings is None:
        if first.slug != second.slug:
            yield f"judge: {first.slug} against {second.slug}"
        if first.settings != second.settings:
            origins = ("the reference's" if j.settings is None else "this program's" for j in (first, second))
            yield f"rubrics: {' against '.join(origins)}"
        return
    ours, theirs = _described(first.settings), _described(second.settings)
    if ours.get("judge") != theirs.get("judge"):
        # Another judge has other settings as a matter of course.
        ours, theirs = ({k: v for k, v in d.items() if not k.startswith("judge ")} for d in (ours, theirs))
    for key in {**ours, **theirs}:
        if ours.get(key) != theirs.get(key):
            yield f"{key}: {_shown(ours.get(key))} against {_shown(theirs.get(key))}"


def imported_verdicts(run: Run, metrics: Iterable[str], task_ids: Collection[str]) -> list[str]:
    """The reference records neither rubrics nor task content, so its verdicts are never known to match."""
    tasks = {
        task_id
        for name in criteria_of(run, metrics)
        if name in run.active
        for task_id, result in run.active[name].results.items()
        if result.imported and task_id in task_ids
    }
    reason = "the reference cast them, under rubrics and settings that it did not record"
    return [f"imported verdicts on {counted(len(tasks), 'task')} of {run.name}: {reason}"] if tasks else []


def doubtful_verdicts(run: Run, metrics: Iterable[str], task_ids: Collection[str]) -> list[str]:
    """Those with a warning on a vote, such as a bill too small for the video."""
    tasks_by_warning: dict[str, dict[str, None]] = {}
    for name in filter(run.active.__contains__, criteria_of(run, metrics)):
        for task_id, result in run.active[name].results.items():
            if result.warning and task_id in task_ids:
                tasks_by_warning.setdefault(result.warning, {})[task_id] = None
    return [
        f"On {counted(len(tasks), 'task')} of {run.name} ({some(tasks)}): {warning}"
        for warning, tasks in tasks_by_warning.items()
    ]


def drift(first: Run, second: Run, metrics: Iterable[str], task_ids: Iterable[str]) -> list[str]:
    """Changes that no setting controls, and that can still move a score."""
    criteria = [
        name for name in criteria_of(first, metrics) if name in first.active and name in second.active
    ]
    ours, theirs = model_versions(first), model_versions(second)
    found = [
        f"The judge's reported model version changed: {some(ours[name])} against {some(theirs[name])}."
        for name in criteria
        if ours[name] and theirs[name] and ours[name] != theirs[name]
    ]
    if "state" in criteria and (held := [t for t in task_ids if _prediction_differs(first, second, t)]):
        found.append(
            f"The judge was given different predictions on {counted(len(held), 'task')}: {some(held)}."
        )
    return list(dict.fromkeys(found))


def _task_differs(first: Run, second: Run, task_id: str) -> bool:
    digests = {run.tasks[task_id].digest for run in (first, second) if task_id in run.tasks}
    return len(digests - {None}) > 1


def _prediction_differs(first: Run, second: Run, task_id: str) -> bool:
    ours, theirs = (
        run.predictions[result.prediction].answer
        if (result := run.active["state"].results.get(task_id)) and result.prediction in run.predictions
        else None
        for run in (first, second)
    )
    return ours is not None and theirs is not None and ours != theirs


def _described(settings: Mapping[str, Any]) -> dict[str, Any]:
    judges = settings.get("judges", [])
    described = {"judge": " + ".join(f"{judge['provider']}:{judge['model']}" for judge in judges)}
    for number, judge in enumerate(judges, start=1):
        owner = f"judge {number}" if len(judges) > 1 else "judge"
        described |= {f"{owner} {key}": value for key, value in judge.get("settings", {}).items()}
    return described | {key.replace("_", " "): value for key, value in settings.items() if key != "judges"}


def _shown(value: object) -> str:
    if value is None:
        return "not set"
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    return text if len(text) < 60 else f"{text[:40]}..."


def check_seeds(
    runs: Sequence[Run], metrics: Collection[str] = METRICS, task_ids: Collection[str] | None = None
) -> None:
    """Refuse runs that are not separate samples under one protocol."""
    for first, second in combinations(runs, 2):
        if is_same_run(first, second):
            raise SetupError(
                f"{first.folder} and {second.folder} hold the same videos, which are one seed and not two. "
                "Give each run once."
            )
        if found := differences(first, second, metrics, first.tasks if task_ids is None else task_ids):
            raise SetupError(
                f"Seeds of one model must share one protocol, and {first.name} differs from {second.name} in "
                f"{'; '.join(found)}. Judge them with the same settings, or use `stevo compare`."
            )


def is_same_run(first: Run, second: Run) -> bool:
    """The same folder by any path, a copy of it, or the same videos judged again."""
    ours, theirs = video_digests(first), video_digests(second)
    if shared := ours.keys() & theirs.keys():
        return all(ours[task_id] == theirs[task_id] for task_id in shared)
    return first.judgings == second.judgings and first.folder.resolve() == second.folder.resolve()


def video_digests(run: Run) -> dict[str, str]:
    return {task.id: task.video_sha256 for task in run.tasks.values() if task.video_sha256}
