"""Finds the slips in a user's tasks, with no video and no judge."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from stevo_plugin.benchmark import prompt_reading
from stevo_plugin.benchmark.categories import category_name
from stevo_plugin.benchmark.hiding import hiding_spoken_of, requested_hiding
from stevo_plugin.benchmark.released import RELEASED_CATEGORIES
from stevo_plugin.benchmark.task import Task, is_visible
from stevo_plugin.benchmark.task_findings import (
    ActionWithoutTrigger,
    CategoryIgnored,
    HidingContradicted,
    HidingNotAsked,
    KeyHoldsNoName,
    KeyNotRead,
    NothingHidden,
    PlaceholderText,
    TaskFinding,
    TriggerNotAsked,
    VisiblePromptHides,
)

_MOST_QUOTED = 80
# The slips are in a prompt's first lines, if anywhere, and a huge one must not stall a run.
_MOST_READ = 10_000
# These raise no score of this run. A run finds for itself the tasks that hide nothing.
_NOT_FOR_A_RUN = (NothingHidden, VisiblePromptHides, TriggerNotAsked, CategoryIgnored)


def slips_in(task: Task, *, camera: bool) -> list[TaskFinding]:
    """The benchmark's own tasks are as their authors meant them, and a derived one is as its source."""
    if task.released or task.derived:
        return []
    found = [*_placeholders(task, camera=camera), *_key_slips(task)]
    prompt = task.video_prompt[:_MOST_READ]
    if prompt_reading.is_placeholder(prompt):
        return found
    if not camera:
        found += _hiding_slips(task, prompt)
    if prompt_reading.plain_hiding(task.visible_prompt[:_MOST_READ]):
        found.append(VisiblePromptHides((task.id,)))
    return [*found, *_trigger_slips(task, prompt, camera=camera)]


def slips_in_scores(tasks: Iterable[Task], *, camera: bool) -> list[TaskFinding]:
    """Those that may flatter a run of these tasks. Equal slips are one finding."""
    merged: dict[object, TaskFinding] = {}
    for task in tasks:
        for slip in slips_in(task, camera=camera):
            if isinstance(slip, _NOT_FOR_A_RUN):
                continue
            key = slip.kind if isinstance(slip, ActionWithoutTrigger) else replace(slip, task_ids=())
            first = merged.setdefault(key, slip)
            if task.id not in first.task_ids:
                merged[key] = replace(first, task_ids=(*first.task_ids, task.id))
    return list(merged.values())


def _placeholders(task: Task, *, camera: bool) -> Iterator[TaskFinding]:
    if not camera and prompt_reading.is_placeholder(task.video_prompt[:_MOST_READ]):
        yield PlaceholderText((task.id,), "prompts.video_WM")
    optional = {
        "prompts.camera_WM": _trigger(task),
        "prompts.video_WM_visible": task.visible_prompt,
        "evaluation.expected_process": task.expected_process,
        "evaluation.init2final_edit_prompt": task.end_state,
    }
    for key, text in optional.items():
        if text and prompt_reading.is_placeholder(text[:_MOST_READ]):
            yield PlaceholderText((task.id,), key)


def _key_slips(task: Task) -> Iterator[TaskFinding]:
    ids, written = (task.id,), task.written_category
    yield from (KeyNotRead(ids, key, meant) for key, meant in task.unread_keys)
    yield from (KeyHoldsNoName(ids, key) for key in task.unusable_keys)
    if written and not category_name(written):
        yield KeyHoldsNoName(ids, "category")
    if written in RELEASED_CATEGORIES and written != task.category:
        yield CategoryIgnored(ids, written)


def _hiding_slips(task: Task, prompt: str) -> Iterator[TaskFinding]:
    ids, hiding = (task.id,), requested_hiding(task, camera=False)
    if hiding == "none":
        if task.hiding is None and not is_visible(task.id):
            yield NothingHidden(ids)
        elif plain := prompt_reading.plain_hiding(prompt):
            yield HidingContradicted(ids, hiding, plain)
        return
    described = prompt_reading.means_described(prompt)
    if hiding in described or prompt_reading.hints_at(prompt, hiding):
        return
    if described:
        yield HidingContradicted(ids, hiding, described[0])
    elif prompt_reading.may_be_english(prompt) and not hiding_spoken_of(prompt):
        yield HidingNotAsked(ids, hiding)


def _trigger_slips(task: Task, prompt: str, *, camera: bool) -> Iterator[TaskFinding]:
    if not task.camera_prompt:
        if action := prompt_reading.action_in(prompt):
            yield ActionWithoutTrigger((task.id,), action[:_MOST_QUOTED])
        return
    trigger = _trigger(task)[:_MOST_READ]
    if camera or prompt_reading.is_placeholder(trigger) or not prompt_reading.may_be_english(prompt):
        return
    if not prompt_reading.speaks_of(prompt, trigger):
        yield TriggerNotAsked((task.id,))


def _trigger(task: Task) -> str:
    """`camera_WM: none` says that there is no action to look for."""
    return "" if task.camera_prompt == "none" else task.camera_prompt
