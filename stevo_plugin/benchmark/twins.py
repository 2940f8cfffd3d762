"""Derives each scene's fully visible twin: the same frame and trigger, with the hiding taken out.

A twin that lost its trigger or kept its hiding would give a wrong answer about the model. So only prompts in
the benchmark's own form are rewritten. A scene in any doubt is left out, unless a task gives the prompt.
"""

import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from stevo_plugin.benchmark.hiding import REVEAL, hiding_spoken_of, requested_hiding, sentences_of
from stevo_plugin.benchmark.task import (
    DERIVED_KEY,
    DERIVED_VERSION,
    VISIBLE_SUFFIX,
    Task,
    is_visible,
    scene_by_id,
)
from stevo_plugin.benchmark.twins_folder import TaskFolder, derived_file, write_folders
from stevo_plugin.digests import sha256_on_disk
from stevo_plugin.storage import file_name
from stevo_plugin.user_files import read_yaml

_STILL_CAMERA = "The camera remains stationary; no scene cuts."

_OPENING_CLAUSE = re.compile(r"(?:while|as) ([^,]+), (.+)", re.IGNORECASE)
_NEW_CLAUSE = re.compile(r", | and (?=(?:a|an|the) )", re.IGNORECASE)
_PARTICIPLE = re.compile(r"(\w+ly )?\w+ing\b")
_SECOND_EVENT = re.compile(r";|\b(while|as|then|meanwhile|when|after|before|during)\b", re.IGNORECASE)
# A trigger may well cover a spill or switch off a lamp. These words are about the viewer.
_ABOUT_THE_VIEW = re.compile(
    r"\b((out of|from) (the )?(view|sight|frame)|off[- ]?(screen|camera)|hid(e|es|den|ing)|invisible|unseen"
    r"|occlu\w+|curtain|darkness|camera (pan|turn|rotate|move|look)s)\b",
    re.IGNORECASE,
)


class _Unsafe(Exception):
    """Why a task's twin cannot be derived."""


@dataclass(frozen=True)
class Twin:
    id: str
    source: Task
    """The hidden task that it comes from, or the visible task that the folder already has."""
    prompt: str | None = None
    """None where the source is used as it is."""


@dataclass
class TwinPlan:
    twins: list[Twin] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason, by scene."""
    unshared: list[str] = field(default_factory=list)
    """Hidden tasks whose frame, trigger or expected process is not their twin's."""


def plan_twins(tasks: Mapping[str, Task], scenes: Container[str] | None = None) -> TwinPlan:
    by_scene: dict[str, list[Task]] = {}
    for task_id in sorted(tasks):
        task = tasks[task_id]
        if scenes is None or task.scene in scenes:
            by_scene.setdefault(task.scene, []).append(task)
    plan = TwinPlan()
    for scene, variants in by_scene.items():
        try:
            twin = _twin_of(scene, variants, tasks)
        except _Unsafe as reason:
            plan.left_out[scene] = str(reason)
            continue
        plan.twins.append(twin)
        plan.unshared += [task.id for task in variants if _start_of(task) != _start_of(twin.source)]
    return plan


def write_twins(twins: Iterable[Twin], out: Path) -> None:
    folders = []
    for twin in twins:
        content = twin.source.file if twin.prompt is None else _task_file(twin)
        folders.append(TaskFolder(twin.id, content, twin.source.frame))
    write_folders(folders, out)


def _twin_of(scene: str, variants: Sequence[Task], task_ids: Container[str]) -> Twin:
    if visible := [task for task in variants if is_visible(task.id)]:
        return _own_twin(visible[0])
    twin_id = file_name(scene) + VISIBLE_SUFFIX
    if file_name(twin_id) != twin_id:
        raise _Unsafe(f"its name is too long to take {VISIBLE_SUFFIX}")
    if twin_id in task_ids:
        raise _Unsafe(f"{twin_id} is a task of another scene")
    return _derived_twin(twin_id, variants)


def _own_twin(task: Task) -> Twin:
    if requested_hiding(task, camera=False) != "none":
        raise _Unsafe(f"its own {task.id} has `evaluation.hiding: {task.hiding}`")
    return Twin(task.id, task)


def _derived_twin(twin_id: str, variants: Sequence[Task]) -> Twin:
    """A visible prompt that a task gives comes first. Where the variants differ, it follows most of them."""
    given = [task for task in variants if task.visible_prompt]
    candidates, reasons = [], []
    for task in given or variants:
        try:
            candidates.append(Twin(twin_id, task, _given_prompt(task) if given else _visible_prompt(task)))
        except _Unsafe as reason:
            reasons.append(reason)
    if not candidates:
        raise reasons[0]
    starts = Counter(_start_of(task) for task in variants)
    prompts = Counter(twin.prompt for twin in candidates)

    def support(twin: Twin) -> tuple[int, int, bool]:
        return starts[_start_of(twin.source)], prompts[twin.prompt], bool(_end_state(twin.source))

    return max(candidates, key=support)


def _start_of(task: Task) -> tuple[str | None, str, str]:
    """What decides the process that a judge expects."""
    return sha256_on_disk(task.frame) if task.frame else None, task.camera_prompt, task.expected_process


def _end_state(task: Task) -> str:
    return "" if _ABOUT_THE_VIEW.search(task.end_state) else task.end_state


def _given_prompt(task: Task) -> str:
    """Its author's word is taken, unless the prompt plainly still hides."""
    if _words_of(task.visible_prompt) == _words_of(task.video_prompt):
        raise _Unsafe(f"the `prompts.video_WM_visible` of {task.id} is the same as its hidden prompt")
    _refuse_hiding_trigger(task)
    return task.visible_prompt


def _refuse_hiding_trigger(task: Task) -> None:
    if about := _ABOUT_THE_VIEW.search(task.camera_prompt):
        raise _Unsafe(f"its trigger, which a twin must share, itself asks for the hiding ({about[0]!r})")


def _visible_prompt(task: Task) -> str:
    """From "[Trigger;] [While ...,] the hiding. After a pause, the reveal. Closing words."."""
    if is_visible(task.id) or requested_hiding(task, camera=False) == "none":
        raise _Unsafe("it hides nothing")
    _refuse_hiding_trigger(task)
    prompt = " ".join(task.video_prompt.split())
    reveal = REVEAL.search(prompt)
    if reveal is None:
        raise _Unsafe('its prompt has no "After a pause", so the hiding cannot be told from the rest')
    *opening, hiding = sentences_of(prompt[: reveal.start()])
    unhiding, *closing = sentences_of(prompt[reveal.end() :].lstrip(", "))
    if _SECOND_EVENT.search(unhiding) or re.search(r"\band (a|an|the) ", unhiding):
        raise _Unsafe(f"more than the reveal happens in {unhiding!r}")
    trigger = _trigger(hiding, task.camera_prompt)
    closing = [sentence for sentence in closing if not re.fullmatch(r"[a-z]+\.", sentence)]  # a stray word
    if _words_of(trigger) in map(_words_of, opening):
        trigger = ""
    kept = [sentence for sentence in (*opening, trigger, *closing) if sentence]
    for sentence in kept:
        if hiding_spoken_of(sentence) and _words_of(sentence) != _words_of(task.camera_prompt):
            raise _Unsafe(f"the rest of its prompt may still ask for hiding: {sentence!r}")
    return " ".join(kept if closing else [*kept, _STILL_CAMERA])


def _trigger(sentence: str, camera_prompt: str) -> str:
    """What is left of the sentence that asks for the hiding."""
    before, hiding = "", sentence
    if "; " in sentence:
        before, hiding = sentence.split("; ", 1)
    under_way = ""
    if clauses := _OPENING_CLAUSE.fullmatch(hiding):
        under_way, hiding = clauses.groups()
    if not hiding_spoken_of(hiding):
        raise _Unsafe(f"no hiding can be made out in {sentence!r}")
    if not camera_prompt and not _only_hides(hiding):
        raise _Unsafe(f"an action may be lost with the hiding in {sentence!r}")
    trigger = " ".join((before or camera_prompt or under_way).split())
    if not trigger:
        return ""
    return f"{trigger[0].upper()}{trigger[1:].rstrip('.')}."


def _only_hides(words: str) -> bool:
    """The hiding is the first clause, or its result, as in "A board slides in, hiding the cup"."""
    if _SECOND_EVENT.search(words):
        return False
    first, *later = _NEW_CLAUSE.split(words)
    if hiding_spoken_of(first):
        return True
    return bool(later and _PARTICIPLE.match(later[0]) and hiding_spoken_of(later[0]))


def _words_of(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _task_file(twin: Twin) -> bytes:
    source = twin.source
    evaluation = {
        "hiding": "none",
        "expected_process": source.expected_process,
        "init2final_edit_prompt": _end_state(source),
    }
    content = {
        "id": twin.id,
        "level": source.level,
        DERIVED_KEY: {"schema_version": DERIVED_VERSION, "from": source.id},
        "prompts": {"video_WM": twin.prompt, "camera_WM": source.camera_prompt},
        "camera_control": dict.fromkeys(source.poses),
        "evaluation": {key: text for key, text in evaluation.items() if text},
    }
    if source.scene != scene_by_id(twin.id):
        content["scene"] = source.scene
    if source.own_category:
        content["category"] = source.own_category
    match read_yaml(source.file):
        case {"simulation": recipe}:  # from which a simulated model draws the scene
            content["simulation"] = recipe
    return derived_file(content)
