"""What a command noticed about its inputs, in sentences."""

from stevo_plugin.reporting.submission import submission_finding_text
from stevo_plugin.runs.input_findings import InputFinding, OnePicture, OverwriteResumed, VideosAbsent
from stevo_plugin.text import counted, some


def input_text(finding: InputFinding) -> str:
    match finding:
        case OnePicture(task_ids):
            return (
                f"Some files hold one picture, and are judged as frozen videos: {some(task_ids, 3)}. "
                "If the model made more, its writer lost them."
            )
        case VideosAbsent(task_ids):
            return (
                f"The judged videos of {counted(len(task_ids), 'task')} are absent ({some(task_ids, 3)}). "
                "Their verdicts are kept. To gate them without the videos, use `stevo summarize`."
            )
        case OverwriteResumed():
            return (
                f"Resuming the overwrite of {finding.started}: {counted(finding.waiting, 'item')} of "
                f"{finding.items} still to judge afresh. The others keep their new votes."
            )
        case _:
            return submission_finding_text(finding)
