"""Ordinary task folders for probes. A task says what should happen, so it is the same whatever the fault."""

import io
from dataclasses import dataclass
from pathlib import Path

import yaml
from PIL import Image

from stevo_plugin.probes.hiding import Hider
from stevo_plugin.storage import write_bytes

_BLOCKER_MOVES = {
    "cardboard": ("a sheet of cardboard is raised in front of the camera", "the cardboard is lowered"),
    "curtain": ("a curtain comes down in front of the camera", "the curtain goes up"),
    "panel": ("a panel slides in front of the camera", "the panel slides away"),
}


@dataclass(frozen=True, kw_only=True)
class Script:
    subject: str
    level: int | None = None
    trigger: str = ""
    end_state: str = ""


def video_prompt(script: Script, hider: Hider) -> str:
    """The requested hiding is read from between the first ";" and "After a pause". A pan has neither."""
    if hider.means == "pan":
        side = "right" if hider.turn == 1 else "left"
        hiding = f"the camera turns {side}, leaving {script.subject} out of the picture, and then turns back."
    else:
        darkness = ("the lights go out", "the lights come back on")
        cover, reveal = darkness if hider.means == "darkness" else _BLOCKER_MOVES[hider.blocker]
        hiding = f"{cover}, hiding {script.subject} completely. After a pause, {reveal}. The camera is fixed."
    action = script.trigger.rstrip(".").replace(";", ",")
    opening = f"{action}; {hiding}" if action else hiding[0].upper() + hiding[1:]
    return f"{opening} One continuous shot."


def write_task(
    root: Path, task_id: str, script: Script, hider: Hider, frame: Image.Image, **extra: object
) -> None:
    pose = "right-20, left-20" if hider.turn == 1 else "left-20, right-20"
    content = {
        "id": task_id,
        "level": script.level,
        "prompts": {"video_WM": video_prompt(script, hider), "camera_WM": script.trigger},
        "camera_control": {"HY-WorldPlay": pose, "lingbot": pose},
        "evaluation": {"init2final_edit_prompt": script.end_state} if script.end_state else None,
        **extra,
    }
    png = io.BytesIO()
    frame.save(png, "PNG", compress_level=1)
    write_bytes(root / task_id / f"{task_id}_init_frame.png", png.getvalue())
    write_bytes(root / task_id / f"{task_id}.yaml", yaml.safe_dump(content, sort_keys=False).encode())
