"""Which tasks a run is about: a fixed sample, a pattern and a shard."""

import hashlib
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import chain, islice
from typing import NamedTuple

from stevo_plugin.benchmark.hiding import requested_hiding
from stevo_plugin.benchmark.submission import Case, Submission
from stevo_plugin.benchmark.task import Task, base_id, is_visible
from stevo_plugin.errors import SetupError


def select(
    submission: Submission,
    *,
    pattern: str | None,
    exclude_baseline: bool,
    shard: tuple[int, int] | None = None,
    sample: int | None = None,
) -> set[str]:
    """The ids of the chosen cases, missing ones included.

    Shards take the sample's sorted scenes in turn, whatever the pattern, so every machine splits alike.
    """
    cases = submission.cases if sample is None else _sampled_cases(submission, sample)
    part, parts = shard or (1, 1)
    scenes = set(sorted({case.scene for case in cases})[part - 1 :: parts])
    return {
        case.id
        for case in cases
        if case.scene in scenes
        and fnmatchcase(case.id, pattern or "*")
        and not (exclude_baseline and is_visible(case.id))
    }


def sample_ids(tasks: Mapping[str, Task], n: int, *, camera: bool) -> list[str]:
    """The first `n` of a fixed order of the tasks or, for a camera model, of their scene ids.

    Every scene comes once before any comes again, categories and kinds of hiding take turns, and visible
    tasks come last. Stored runs and baselines rely on this order, so it must not change.
    """
    if n < 1:
        raise SetupError(f"A sample of {n} tasks is empty. Ask for at least 1.")
    timed = [task for task in tasks.values() if task.hidden_for is not None]
    untimed = [task for task in tasks.values() if task.hidden_for is None]
    hidden = [task for task in untimed if not is_visible(task.id)]
    visible = [task for task in untimed if is_visible(task.id)]
    order = chain(_balanced_order(hidden), _balanced_order(visible), _scene_by_scene(timed))
    if camera:
        return list(dict.fromkeys(map(base_id, order)))[:n]
    return list(islice(order, min(n, len(tasks))))


def _sampled_cases(submission: Submission, n: int) -> tuple[Case, ...]:
    chosen = set(sample_ids(submission.tasks, n, camera=submission.camera))
    sampled = []
    for case in submission.cases:
        if case.task is None:
            continue
        unit = base_id(case.task.id) if submission.camera else case.task.id
        if unit in chosen:
            sampled.append(case)
    return tuple(sampled)


class _Group(NamedTuple):
    category: str
    hiding: str


def _balanced_order(tasks: Iterable[Task]) -> Iterator[str]:
    """In rounds of one task a scene. Each pick is from the rarest category so far, then the rarest hiding."""
    shuffled = sorted(tasks, key=lambda task: _shuffle_key(task.id))
    waiting = {task.id: _Group(task.category, requested_hiding(task, camera=False)) for task in shuffled}
    scenes = {task.id: task.scene for task in shuffled}
    picked: Counter[tuple[str, str]] = Counter()
    while waiting:
        for task_id in _one_round(dict(waiting), scenes, picked):
            del waiting[task_id]
            yield task_id


def _scene_by_scene(twins: Iterable[Task]) -> Iterator[str]:
    """Timed twins. The memory curve can use a scene only at all of its lengths."""
    by_scene: dict[str, list[Task]] = {}
    for twin in sorted(twins, key=lambda twin: (twin.hidden_for, twin.id)):
        by_scene.setdefault(twin.scene, []).append(twin)
    by_shortest = {lengths[0].id: lengths for lengths in by_scene.values()}
    for task_id in _balanced_order(lengths[0] for lengths in by_scene.values()):
        yield from (twin.id for twin in by_shortest[task_id])


def _one_round(
    groups: Mapping[str, _Group], scenes: Mapping[str, str], picked: Counter[tuple[str, str]]
) -> Iterator[str]:
    """One task of each scene. `picked` counts each category, hiding and group, over all rounds."""
    queues: dict[_Group, deque[str]] = {}
    for task_id, group in groups.items():
        queues.setdefault(group, deque()).append(task_id)

    def priority(group: _Group) -> tuple[int, int, int, bytes]:
        in_category, with_hiding = picked["category", group.category], picked["hiding", group.hiding]
        return in_category, with_hiding, picked[group], _shuffle_key(queues[group][0])

    taken = set()
    while queues:
        chosen = min(queues, key=priority)
        task_id = queues[chosen][0]
        yield task_id
        picked.update([("category", chosen.category), ("hiding", chosen.hiding), chosen])
        taken.add(scenes[task_id])
        for queue in queues.values():
            while queue and scenes[queue[0]] in taken:
                queue.popleft()
        queues = {group: queue for group, queue in queues.items() if queue}


def _shuffle_key(task_id: str) -> bytes:
    """Unlike `hash` and `random`, the same in every Python."""
    return hashlib.sha256(task_id.encode()).digest()
