"""What a task asked the model to do, in the words that the judges are given."""

import re

from stevo_plugin.benchmark.task import Hiding, Task

_NOTHING = "none"
_PAN = "camera pan"

_REVEAL = re.compile(r"(\.|, ?then,)? ?after a pause", re.IGNORECASE)

# The first match wins. Switching a lamp off can be the trigger, so it ranks below a named blocker.
_CUES: tuple[tuple[Hiding, str], ...] = (
    (
        "darkness",
        r"darkness|blackout|pitch[- ](black|dark)|(completely|totally|goes|turns) (dark|black)(?! \w)",
    ),
    ("blocker", r"blocking|curtain|cardboard|covers|covering|in front of the camera|between the camera"),
    (
        "darkness",
        r"(lights?|lamps?)( \w+){1,2} (off|out)(?! of)|(off|out) (all )?the (\w+ )?(lights?|lamps?)",
    ),
    ("pan", r"camera( \w+ly)? (pans?|turns|rotates|moves|tilts|swings|looks)"),
)


def requested_trigger(task: Task) -> str:
    return task.camera_prompt.strip() or _NOTHING


def requested_occlusion(task: Task, *, camera: bool) -> str:
    """The reference's rule: the part of the prompt between the trigger and the reveal."""
    if camera:
        return _PAN
    prompt = " ".join(task.video_prompt.split())
    if reveal := _REVEAL.search(prompt):
        request = prompt[: reveal.start()].split(";", 1)[-1].strip()
        return request or prompt
    return _PAN if task.poses.get("HY-WorldPlay") else _NOTHING


def hiding_of(request: str) -> Hiding:
    """By the request's words: an id's suffix can name another means than its prompt does."""
    if request == _NOTHING:
        return "none"
    return next((how for how, cue in _CUES if re.search(rf"\b({cue})\b", request, re.IGNORECASE)), "blocker")
