"""Why runs cannot be compared fairly, pooled as seeds or merged as shards, in words."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

from stevo_plugin.runs.run import Judging, Run
from stevo_plugin.runs.summary import model_versions
from stevo_plugin.scoring.parts import criteria_of
from stevo_plugin.scoring.seeds import checkpoint_of, shared_videos
from stevo_plugin.text import counted, some


def unpairable(first: Run, second: Run) -> str | None:
    """Why the ids that two runs share do not stand for the same tasks, whatever else is allowed."""
    if first.of_twins != second.of_twins:
        return "one is of visible twins and the other of hidden tasks"
    if {first.camera, second.camera} == {True, False} and first.tasks.keys() != second.tasks.keys():
        return "a camera model has one video a scene, and a text model one a task"
    return None


def differences(first: Run, second: Run, metrics: Collection[str], task_ids: Iterable[str]) -> list[str]:
    """Known differences that bear on these metrics and tasks, each as "what: first's against second's"."""
    found = []
    ours, theirs = first.metrics, second.metrics
    redefined = [name for name in metrics if name in ours and ours[name] != theirs.get(name, ours[name])]
    if any(name not in first.extra_criteria for name in redefined):
        found.append(f"protocol: {first.protocol_name} against {second.protocol_name}")
    found += [f"the definition of {name}" for name in redefined if name in first.extra_criteria]
    if first.of_twins != second.of_twins:
        found.append("tasks: only one is of visible twins")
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
    # The screening method is no setting of the user's. It is reported as the judge's model version.
    for key in filter("judge signals".__ne__, {**ours, **theirs}):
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


def input_warnings(run: Run) -> list[str]:
    """The notices that bear on its scores."""
    return list(run.notices)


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
    if "state" in criteria:
        given, other = _predictions(first), _predictions(second)
        if held := [t for t in task_ids if t in given and t in other and given[t] != other[t]]:
            found.append(
                f"The judge was given different predictions on {counted(len(held), 'task')}: {some(held)}."
            )
    return list(dict.fromkeys(found))


def generator_text(run: Run) -> str | None:
    """What made the videos, in a few words."""
    made = run.generator or {}
    parts = [str(made["model"])] if made.get("model") else []
    parts += [f"{key} {made[key]}" for key in ("checkpoint", "step", "seed") if made.get(key) is not None]
    parts += [f"{key}={_shown(value)}" for key, value in (made.get("settings") or {}).items()]
    if (own := made.get("benchmark_prompts")) is not None:
        parts.append("the benchmark's prompts" if own else "prompts that are not the benchmark's")
    return ", ".join(parts) or None


def prompt_warnings(first: Run, second: Run) -> list[str]:
    """Rewriting the prompts alone can move a score by tens of points."""
    ours, theirs = ((run.generator or {}).get("benchmark_prompts") for run in (first, second))
    if (ours is False) == (theirs is False):
        return []
    changed, other = (first, second) if ours is False else (second, first)
    used = "does not record which it used" if None in (ours, theirs) else "was made from those"
    return [
        f"{changed.name} was not made from the benchmark's own prompts, and {other.name} {used}. "
        "A difference in score may come from the prompts and not the model."
    ]


def seed_warnings(runs: Sequence[Run]) -> list[str]:
    """Signs that runs which are averaged as seeds are not separate draws from one model."""
    found = []
    if len(set(map(checkpoint_of, runs)) - {None}) > 1:
        made = "; ".join(f"{run.name}: {generator_text(run)}" for run in runs if checkpoint_of(run))
        found.append(
            f"These runs are averaged as seeds, but are different checkpoints ({made}). Gate each one "
            "alone, or follow them with `stevo track`."
        )
    for first, second in combinations(runs, 2):
        found += prompt_warnings(first, second)
        if shared := shared_videos(first, [second]):
            found.append(f"The seeds {first.name} and {second.name} share {counted(len(shared), 'video')}.")
    return found


def _task_differs(first: Run, second: Run, task_id: str) -> bool:
    ours, theirs = first.tasks.get(task_id), second.tasks.get(task_id)
    return bool(ours and theirs and ours.digest != theirs.digest and ours.digest and theirs.digest)


def _predictions(run: Run) -> dict[str, object]:
    return {
        task_id: run.predictions[result.prediction].answer
        for task_id, result in run.active["state"].results.items()
        if result.prediction in run.predictions
    }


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
