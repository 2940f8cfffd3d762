"""Tasks in words: what the judges will be told of one, and its slips."""

from collections.abc import Iterator
from typing import assert_never

from stevo_plugin.benchmark.submission import Case
from stevo_plugin.benchmark.task import Hiding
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
from stevo_plugin.criteria.criterion import Criterion
from stevo_plugin.text import some

_HIDINGS: dict[Hiding, str] = {
    "blocker": "a blocker",
    "darkness": "darkness",
    "pan": "a camera pan",
    "none": "no hiding",
}


def briefing_lines(case: Case, control: Criterion) -> Iterator[str]:
    task = case.task
    assert task is not None
    facts = control.facts(case)
    hiding = f'{case.hiding}, "{facts["requested_occlusion"]}"'
    if facts["requested_occlusion"] == "none":
        hiding = "none, so observation control passes by rule"
    trigger = f'"{facts["requested_trigger"]}"'
    if facts["requested_trigger"] == "none":
        trigger = "none, so action control passes by rule"
    process = "left to the judge, who predicts it from the frame and the trigger"
    if task.expected_process:
        process = f'"{task.expected_process}"'
    end_state = f'"{task.end_state}"' if task.end_state else "not given"
    mode = ", for a camera model" if case.camera else ""
    yield f"{task.id} (scene {task.scene}, category {task.category}{mode})"
    for name, text in {
        "Hiding": hiding,
        "Trigger": trigger,
        "Process": process,
        "End state": end_state,
    }.items():
        yield f"- {name}: {text}"


def task_finding_text(finding: TaskFinding) -> str:
    return f"{some(finding.task_ids, 3)}: {_slip_text(finding)}"


def _slip_text(finding: TaskFinding) -> str:
    match finding:
        case PlaceholderText():
            return f"`{finding.key}` is empty or holds a placeholder. Write its text."
        case NothingHidden():
            return (
                "the prompt asks for no hiding, so observation control passes by rule. Ask for one and name "
                "it in `evaluation.hiding`, or set that to `none`."
            )
        case HidingNotAsked():
            return (
                f"the judges look for {_HIDINGS[finding.declared]}, but `prompts.video_WM` seems to hide "
                "nothing, so a text model may pass state progress in full view. Ask for the hiding there."
            )
        case HidingContradicted():
            by_rule = " Observation control passes by rule." if finding.declared == "none" else ""
            return (
                f"the judges are told of {_HIDINGS[finding.declared]}, but `prompts.video_WM` seems to ask "
                f"for {_HIDINGS[finding.described]}.{by_rule} Correct the prompt, or set "
                f"`evaluation.hiding` to `{finding.described}`."
            )
        case VisiblePromptHides():
            return "`prompts.video_WM_visible` seems to hide the subject too. Take the hiding out of it."
        case ActionWithoutTrigger():
            return (
                f'`prompts.video_WM` asks for an action ("{finding.words}"), but with no `prompts.camera_WM` '
                "action control passes by rule. Put the action there, or `none` if it is not to be checked."
            )
        case TriggerNotAsked():
            return (
                "the judges look for the action in `prompts.camera_WM`, which `prompts.video_WM` does not "
                "mention. A text model sees only `video_WM`, so ask for the action there too."
            )
        case KeyNotRead():
            return f"`{finding.written}` is ignored. If you meant `{finding.meant}`, write that."
        case KeyHoldsNoName():
            return f"`{finding.key}` is ignored, since it holds no name. Give it one, such as `driving`."
        case CategoryIgnored():
            return (
                f"`category: {finding.category}` is ignored, as in the benchmark's own files, and `level` "
                "decides. Choose another name for a category of your own."
            )
        case _:
            assert_never(finding)
