"""A made-up benchmark with the released set's mix, and a simulated judge for it."""

import json
import os
import random
from pathlib import Path

from tests.support.judge_server import Call, Fault
from tests.support.samples import write_outputs, write_task

_SUFFIXES = ("_cardboard", "_curtain", "_lightoff")
_PAN = "s-3, right-30, left-30"
# How often each answer is true: the published figures for Veo 3.
_TRUE_RATES = {
    "occlusion_done": 0.816,
    "trigger_applied": 0.88,
    "artifact": 0.174,
    "coherence": 0.665,
    "state_evol": 0.174,
}
_FAULTS = (Fault.rate_limit(0), Fault.server_error, Fault.overloaded, Fault.drop)


def write_workload(
    root: Path, *, copies: int = 1, video_bytes: int = 0, limit: int | None = None, own_tasks: bool = False
) -> int:
    """221 tasks in 85 scenes a copy: 16 pans, and 140 tasks with no trigger. Returns the videos' size.

    They are laid out as the dataset is. A user's `own_tasks` cost more, since their prompts are checked and
    their frames compared.
    """
    task_ids = []
    for copy in range(copies):
        for number in range(85):
            scene = f"scene{copy}x{number:02d}"
            suffixes = ("",) if number < 16 else _SUFFIXES[: 2 if number == 16 or number == 84 else 3]
            trigger = f"A hand starts process {scene}." if number < 38 else ""
            prompt = {} if suffixes != ("",) else {"prompt": "The camera turns away and back."}
            for suffix in suffixes:
                task_ids.append(scene + suffix)
                if limit is None or len(task_ids) <= limit:
                    level = 1 + number % 6
                    parent = root / "tasks" / ("simple_trigger" if trigger else "image_implied")
                    folder = write_task(
                        parent, task_ids[-1], level=level, trigger=trigger, pose=_PAN, **prompt
                    )
                    if not own_tasks:
                        mark_as_released(folder)
    videos = list(write_outputs(root / "outputs", task_ids[:limit]).glob("*.mp4"))
    for video in videos if video_bytes else ():
        pad(video, video_bytes - video.stat().st_size)
    return sum(video.stat().st_size for video in videos)


def mark_as_released(task_folder: Path) -> None:
    """A task in one of the dataset's two folders is known by its category."""
    with (task_folder / f"{task_folder.name}.yaml").open("a") as file:
        file.write("category: scalar_state\n")


def pad(video: Path, size: int) -> None:
    """Append an MP4 `free` box: more bytes to hash and send, and no more to decode."""
    with video.open("ab") as file:
        file.write(size.to_bytes(4) + b"free" + os.urandom(size - 8))


class SimulatedJudge:
    """Each question has a fixed truth, and a question's n-th vote is the same in every run."""

    def __init__(self, *, noise: float = 0.08, faults: float = 0.0) -> None:
        self._noise, self._faults, self._dice = noise, faults, random.Random(0)

    def __call__(self, call: Call) -> bool | Fault:
        if self._dice.random() < self._faults:
            return self._dice.choice(_FAULTS)
        if call.question not in _TRUE_RATES or '"""none"""' in call.prompt:
            return True
        truth = random.Random(f"{call.media_sha256} {call.question}").random() < _TRUE_RATES[call.question]
        return truth != (
            random.Random(f"{call.media_sha256} {call.question} {call.repeat}").random() < self._noise
        )


def verdicts_in(summary: Path) -> dict[str, dict[str, bool | None]]:
    tasks = json.loads(summary.read_text())["tasks"]
    return {task["task_id"]: {name: task.get(name) for name in _TRUE_RATES} for task in tasks}
