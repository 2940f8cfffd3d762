"""How two runs were not judged alike, in words that follow "They differ in"."""

from collections.abc import Iterable
from typing import assert_never

from stevo_plugin.scoring.differences import Mismatch, Unpairable
from stevo_plugin.text import counted, some

UNPAIRABLE_BECAUSE: dict[Unpairable, str] = {
    "twins": "one is of derived twins, and the other of another kind of task",
    "camera": "a camera model has one video a scene, and a text model one a task",
}
_LONGEST_VALUE, _START_SHOWN = 60, 40


def mismatches_text(mismatches: Iterable[Mismatch]) -> str:
    return "; ".join(map(mismatch_text, mismatches))


def mismatch_text(mismatch: Mismatch) -> str:
    subject, ours, theirs = mismatch.subject, mismatch.ours, mismatch.theirs
    criteria = f" ({', '.join(mismatch.among)})" if mismatch.among else ""
    match mismatch.kind:
        case "protocol":
            return f"protocol: {ours} against {theirs}"
        case "definition":
            return f"the definition of {subject}"
        case "twins":
            return f"tasks: {_tasks_text(ours)} against {_tasks_text(theirs)}"
        case "camera":
            return f"camera mode: {ours} against {theirs}"
        case "setting":
            return f"{subject}: {short_value(ours)} against {short_value(theirs)}{criteria}"
        case "weights":  # in full, since their paths tend to differ only at the end
            return f"the weights of {subject}: {ours} against {theirs}{criteria}"
        case "origin":
            return f"rubrics: {_owner_text(ours)} against {_owner_text(theirs)}{criteria}"
        case "imported":
            return f"imported verdicts of {subject}, cast under unknown rubrics"
        case "task_content":
            return f"task content: {some(mismatch.among)}"
        case "tasks_lacking":
            lacking = counted(len(mismatch.among), "task")
            return f"tasks: this run lacks {lacking} of the baseline's: {some(mismatch.among)}"
        case "unseen_hidings":
            return (
                f"frames: in {subject} the judge may have seen no hidden frame of {some(mismatch.among)} "
                "(repeat its command with this release and no --stevo-fps, which pays only for such videos)"
            )
        case _:
            assert_never(mismatch.kind)


def short_value(value: str | None) -> str:
    if value is None:
        return "not set"
    return value if len(value) < _LONGEST_VALUE else f"{value[:_START_SHOWN]}..."


def _tasks_text(twin_kind: str | None) -> str:
    return f"{twin_kind} twins" if twin_kind else "hidden tasks"


def _owner_text(origin: str | None) -> str:
    return "the reference's" if origin == "reference" else "this program's"
