"""How the protocols of two runs differ, so that a change in score may not be the model's."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from stevo_plugin.runs.run import Judging, Run
from stevo_plugin.scoring.parts import criteria_of

Unpairable = Literal["twins", "camera"]
# The screening method is no setting of the user's. It is reported as the judge's model version.
_NOT_A_SETTING = "judge signals"


@dataclass(frozen=True)
class Mismatch:
    """One way in which two runs were not judged alike."""

    kind: Literal[
        "protocol",
        "definition",
        "twins",
        "camera",
        "setting",
        "weights",
        "origin",
        "imported",
        "task_content",
        "tasks_lacking",
        "unseen_hidings",
    ]
    subject: str = ""
    """The criterion that is defined, the setting, the judge that has the weights, or the run concerned."""
    ours: str | None = None
    theirs: str | None = None
    among: tuple[str, ...] = ()
    """The criteria that were judged differently, or the tasks that differ or are lacking."""


def unpairable(first: Run, second: Run) -> Unpairable | None:
    """Why the ids that two runs share do not stand for the same tasks, whatever else is allowed."""
    if first.twin_kind != second.twin_kind:
        return "twins"
    if _cameras_differ(first, second) and first.tasks.keys() != second.tasks.keys():
        return "camera"
    return None


def differences(first: Run, second: Run, metrics: Collection[str], task_ids: Iterable[str]) -> list[Mismatch]:
    """The known ones that bear on these metrics and tasks."""
    found = _metric_differences(first, second, metrics)
    if first.twin_kind != second.twin_kind:
        found.append(Mismatch("twins", ours=first.twin_kind, theirs=second.twin_kind))
    if _cameras_differ(first, second):
        ours, theirs = ("on" if run.camera else "off" for run in (first, second))
        found.append(Mismatch("camera", ours=ours, theirs=theirs))
    criteria: dict[Mismatch, list[str]] = {}
    for name in criteria_of(first, metrics):
        if name in first.active and name in second.active:
            for difference in judging_differences(first.active[name], second.active[name]):
                criteria.setdefault(difference, []).append(name)
    found += [replace(difference, among=tuple(names)) for difference, names in criteria.items()]
    if changed := tuple(task_id for task_id in task_ids if task_differs(first, second, task_id)):
        found.append(Mismatch("task_content", among=changed))
    return found


def judging_differences(first: Judging, second: Judging) -> list[Mismatch]:
    if first.settings is None or second.settings is None:
        return _differences_from_reference(first, second)
    ours, theirs = _ensemble_settings(first.settings), _ensemble_settings(second.settings)
    # Another judge has other settings as a matter of course, so they are compared only for the same one.
    if ours["judge"] == theirs["judge"]:
        ours, theirs = _judge_settings(first.settings) | ours, _judge_settings(second.settings) | theirs
    names = [name for name in ours | theirs if name != _NOT_A_SETTING]
    if first.by_authors != second.by_authors:  # which says more than their two hashes
        names.remove("rubrics")
    found = [
        Mismatch("setting", name, setting_value(ours.get(name)), setting_value(theirs.get(name)))
        for name in names
        if ours.get(name) != theirs.get(name)
    ]
    return found + [
        Mismatch("weights", judge, weights, second.weights[judge])
        for judge, weights in first.weights.items()
        if second.weights.get(judge, weights) != weights
    ]


def setting_value(value: object) -> str | None:
    """Text as it is, and any other value as JSON."""
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, sort_keys=True)


def origin_mismatch(*, ours_by_reference: bool) -> Mismatch:
    """The reference cast the verdicts of one side, and this program those of the other."""
    if ours_by_reference:
        return Mismatch("origin", ours="reference", theirs="pytest-stevo")
    return Mismatch("origin", ours="pytest-stevo", theirs="reference")


def _metric_differences(first: Run, second: Run, metrics: Collection[str]) -> list[Mismatch]:
    ours, theirs = first.metrics, second.metrics
    redefined = [name for name in metrics if name in ours and name in theirs and ours[name] != theirs[name]]
    own = [name for name in redefined if name in first.extra_criteria]
    found = []
    if len(own) < len(redefined):
        found.append(Mismatch("protocol", ours=first.protocol_name, theirs=second.protocol_name))
    return found + [Mismatch("definition", name) for name in own]


def _differences_from_reference(first: Judging, second: Judging) -> list[Mismatch]:
    found = []
    if first.slug != second.slug:
        found.append(Mismatch("setting", "judge", first.slug, second.slug))
    if first.settings != second.settings:
        found.append(origin_mismatch(ours_by_reference=first.settings is None))
    return found


def _cameras_differ(first: Run, second: Run) -> bool:
    return {first.camera, second.camera} == {True, False}


def task_differs(first: Run, second: Run, task_id: str) -> bool:
    """A folder that the reference wrote does not say, and is given the benefit of the doubt."""
    if task_id not in first.tasks or task_id not in second.tasks:
        return False
    ours, theirs = first.tasks[task_id].digest, second.tasks[task_id].digest
    return ours is not None and theirs is not None and ours != theirs


def _ensemble_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    judges = " + ".join(f"{judge['provider']}:{judge['model']}" for judge in settings.get("judges", []))
    others = {key.replace("_", " "): value for key, value in settings.items() if key != "judges"}
    return {"judge": judges, "prompts": "pytest-stevo", **others}


def _judge_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    judges = settings.get("judges", [])
    flat: dict[str, Any] = {}
    for number, judge in enumerate(judges, start=1):
        owner = f"judge {number}" if len(judges) > 1 else "judge"
        flat |= {f"{owner} {key}": value for key, value in judge.get("settings", {}).items()}
    return flat
