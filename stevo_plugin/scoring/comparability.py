"""Why runs cannot be compared fairly, pooled as seeds or merged as shards, in words."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from stevo_plugin.benchmark.output_map import MATCHED_BY_NAME
from stevo_plugin.criteria.protocols import METRICS
from stevo_plugin.digests import file_sha256
from stevo_plugin.errors import SetupError
from stevo_plugin.runs.run import Judging, Run
from stevo_plugin.runs.summary import model_versions
from stevo_plugin.text import counted, some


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
        judgings=[
            replace(j, results={task_id: r for task_id, r in j.results.items() if task_id not in task_ids})
            for j in run.judgings
        ],
    )


def unpairable(first: Run, second: Run) -> str | None:
    """Why the ids that two runs share do not stand for the same tasks, whatever else is allowed."""
    if first.of_twins != second.of_twins:
        return "one is of visible twins and the other of hidden tasks"
    if {first.camera, second.camera} == {True, False} and first.tasks.keys() != second.tasks.keys():
        return "a camera model has one video a scene, and a text model one a task"
    return None


def with_judges_of(run: Run, other: Run) -> Run:
    """Where `run` keeps several judges side by side, score it by those that `other` uses."""
    wanted = {(judging.criterion, judging.slug) for judging in other.active.values()}
    return replace(run, judgings=sorted(run.judgings, key=lambda j: (j.criterion, j.slug) in wanted))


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
    """The notices that bear on its scores. That its videos were matched by name does not."""
    return [notice for notice in run.notices if not notice.startswith(MATCHED_BY_NAME)]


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


def checkpoint_of(run: Run) -> tuple[object, ...] | None:
    made = run.generator or {}
    found = tuple(made.get(key) for key in ("model", "checkpoint", "step"))
    return found if any(each is not None for each in found) else None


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


def shared_videos(run: Run, others: Iterable[Run]) -> list[str]:
    """The tasks whose video one of the others has too, under any id."""
    theirs = {digest for other in others for digest in video_digests(other).values()}
    return [task_id for task_id, digest in video_digests(run).items() if digest in theirs]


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


def missing_shards(labels: Sequence[str]) -> list[str]:
    totals = {int(match[1]) for label in labels if (match := re.fullmatch(r"\d+/(\d{1,6})", label))}
    wanted = (f"{index}/{total}" for total in sorted(totals) for index in range(1, total + 1))
    return [label for label in wanted if label not in labels]


def check_parts(parts: Sequence[Run]) -> None:
    for part in parts:
        if not part.shards:
            raise SetupError(
                f"{part.folder} is not a shard: its last command had no --stevo-shard. To pool seeds or rank "
                "models, use `stevo summarize` or `stevo compare`."
            )
    labels = [label for part in parts for label in part.shards]
    if len({label.partition("/")[2] for label in labels}) > 1:
        raise SetupError(f"These shards come from different splits: {some(labels)}. Give all parts of one.")
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise SetupError(f"Shard {some(repeated)} is given more than once. Give each shard once.")
    if missing := missing_shards(labels):
        raise SetupError(
            f"Shard {some(missing)} is missing. Judge it with --stevo-shard, and give its folder."
        )
    for first, second in combinations(parts, 2):
        if found := list(dict.fromkeys(_mismatches(first, second))):
            raise SetupError(
                f"{first.folder} and {second.folder} are not parts of one run. They differ in "
                f"{'; '.join(found)}. Judge every shard with the same outputs, tasks and options."
            )


def _mismatches(first: Run, second: Run) -> Iterator[str]:
    found = differences(first, second, first.metrics.keys() & second.metrics.keys(), first.tasks)
    yield from found
    if first.by_judge != second.by_judge:
        yield "layout: only one keeps its verdicts by judge"
    if criteria := first.active.keys() ^ second.active.keys():
        yield f"criteria: only one has {some(sorted(criteria))}"
    if tasks := {task.id for task in first.expected} ^ {task.id for task in second.expected}:
        yield f"tasks: only one expects {some(sorted(tasks))}"
    for judging in () if found else first.judgings:
        if other := second.judging(judging.criterion, judging.slug if first.by_judge else None):
            yield from judging_differences(judging, other)
            if judging.settings != other.settings:
                yield f"the settings of {judging.criterion}"
    if first.sample != second.sample:
        yield "sample: they were given different --stevo-sample"
    ours, theirs = _known_videos(first), _known_videos(second)
    shared = [task_id for task_id in ours if task_id in theirs]
    if changed := [task_id for task_id in shared if ours[task_id] != theirs[task_id]]:
        yield f"videos: the outputs folder held other files for {some(changed)}"
    elif first.generator and second.generator and first.generator != second.generator:
        yield "what made the videos, by the outputs folder's manifest"
    elif not shared and not _same_outputs(first, second):
        yield f"outputs: {first.outputs} against {second.outputs}"


def _known_videos(run: Run) -> dict[str, str]:
    return run.shard_videos | {task.id: task.video_sha256 for task in run.expected if task.video_sha256}


def _same_outputs(first: Run, second: Run) -> bool:
    """For shards that saw none of each other's videos. Those at hand tell; else the folders' names do."""
    for task in first.expected:
        video = second.tasks[task.id].video if task.id in second.tasks else None
        if task.video_sha256 and video and video.is_file():
            return file_sha256(video) == task.video_sha256
    return first.outputs is None or second.outputs is None or first.outputs.name == second.outputs.name
