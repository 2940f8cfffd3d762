"""Findings about an outputs folder's map, manifest and tasks, in words."""

from stevo_plugin.benchmark.findings import (
    CameraNameOverruled,
    GeneratorRunning,
    IdsOfOneTask,
    IdsOfOneVideo,
    MatchedByName,
    MixedIds,
    StrayTaskKey,
    SubmissionFinding,
    TasksEdited,
    TwinsWithoutPose,
    UnreadableJson,
    VideosOfNoTask,
    VideosUnmade,
)
from stevo_plugin.reporting.tasks import task_finding_text
from stevo_plugin.text import some


def submission_finding_text(finding: SubmissionFinding) -> str:
    match finding:
        case GeneratorRunning():
            return f"A generator is still writing {finding.folder}. Wait for it to finish."
        case VideosUnmade():
            text = f"The generator of {finding.folder} left videos unmade. Run it again to make them."
            if finding.failed:
                text += f" It failed on {some(finding.failed, 3)}: {finding.first_reason}"
            return text
        case UnreadableJson():
            return f"{finding.file} is not valid JSON. {finding.map_file} is taken as the map."
        case MatchedByName():
            return f"The folder has no map, so videos were matched to tasks by name: {finding.videos} found."
        case VideosOfNoTask():
            return f"Left out, because no task has that name: {some(finding.files, 3)}."
        case MixedIds():
            mode, other = ("on", "off") if finding.camera else ("off", "on")
            return (
                f"The map mixes scene ids ({some(finding.scene_ids, 3)}) with task ids "
                f"({some(finding.task_ids, 3)}). Camera mode is {mode}; if wrong, add --stevo-camera={other}."
            )
        case CameraNameOverruled():
            return (
                f"The folder is named after {finding.model}, but its ids name tasks, so camera mode is off. "
                "If a camera model made these videos, add --stevo-camera=on."
            )
        case IdsOfOneTask():
            return (
                "Some ids of the map stand for the same task, which then counts twice: "
                f"{some(finding.task_ids, 3)}."
            )
        case IdsOfOneVideo():
            return f"Some ids of the map name the same video: {some(finding.task_ids, 3)}."
        case TwinsWithoutPose():
            return (
                f"Visible twins have no pose of their own ({some(finding.task_ids, 3)}), and are judged as "
                "fully visible. If the model's default pose turned the camera away, these scores do not show "
                "it in full view."
            )
        case TasksEdited():
            return (
                f"Some tasks differ from the benchmark's ({some(finding.task_ids, 3)}), so scores on them "
                "cannot stand beside published ones. `stevo fetch` restores them, and keeps your copies."
            )
        case StrayTaskKey():
            return (
                f"`{finding.key}` is ignored in the task files of {some(finding.task_ids, 3)}. To use it, "
                f"indent `{finding.key}:` under a line `evaluation:`."
            )
        case _:
            return task_finding_text(finding)
