"""Simulated tasks, and simulated world models that keep the hidden world running, or fail to."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from random import Random
from typing import Literal

from PIL import Image

from stevo_plugin.benchmark.task import Hiding, Task
from stevo_plugin.errors import SetupError
from stevo_plugin.probes.faults import FAILURE_MODES, Fault
from stevo_plugin.probes.hiding import MEANS
from stevo_plugin.probes.rendering import FPS, frames, timing_for, write_task, write_video
from stevo_plugin.probes.room import HEIGHT, WIDTH
from stevo_plugin.probes.sources import SCENES, SimulatedScene
from stevo_plugin.user_files import read_yaml
from stevo_plugin.video.signals.findings import FailureMode

Behaviour = Literal["faithful", "forgetful"]

_VERSION = 1
_SUFFIXES: dict[Hiding, str] = {"blocker": "_cardboard", "darkness": "_lightoff", "pan": "", "none": "_00"}
_TASKS = {name + suffix: (name, hiding) for name in SCENES for hiding, suffix in _SUFFIXES.items()}
LAPSES: tuple[Fault, ...] = ("paused", "reset")
_LEAST_WIDTH = 128


@dataclass(frozen=True)
class VideoPlan:
    """What a simulated model draws for one task."""

    scene: SimulatedScene
    hiding: Hiding
    fault: Fault
    timing_seed: str

    @property
    def failure_mode(self) -> FailureMode | None:
        """None for a video that passes state progress."""
        return FAILURE_MODES.get(self.fault)

    def frames(self, fps: float = FPS) -> Iterator[Image.Image]:
        # A visible task is drawn as a hidden one whose hiding never comes.
        means = "darkness" if self.hiding == "none" else self.hiding
        fault = "never_hidden" if self.hiding == "none" else self.fault
        timing = timing_for(self.scene, means, self.timing_seed)
        return frames(self.scene, self.scene.hider(means), fault, timing, fps)


def write_simulated_tasks(
    root: Path, *, seed: int = 0, only: Iterable[tuple[str, Hiding]] | None = None
) -> None:
    """Every scene under every means of hiding, or `only` some pairs. "none" gives a scene's visible task."""
    for name, hiding in product(SCENES, MEANS) if only is None else only:
        scene = SimulatedScene(SCENES[name], seed)
        recipe = {"version": _VERSION, "scene": name, "hiding": hiding, "seed": seed}
        hider = None if hiding == "none" else scene.hider(hiding)
        write_task(root, name + _SUFFIXES[hiding], scene.text, hider, scene.view(0), simulation=recipe)


def can_simulate(task: Task) -> bool:
    return _recipe(task.id, read_yaml(task.file)) is not None


def plan_video(task: Task, *, behaviour: Behaviour, seed: int = 0) -> VideoPlan:
    """The task fixes the first frame. `seed` varies the timing, and whether forgetting pauses or resets."""
    scene, hiding = simulated_scene(task.id, read_yaml(task.file))
    return _plan(task.id, scene, hiding, forgets=behaviour != "faithful", seed=seed)


def simulate_video(task: Task, output: Path, *, behaviour: Behaviour, seed: int = 0) -> None:
    write_video(plan_video(task, behaviour=behaviour, seed=seed).frames(), (WIDTH, HEIGHT), output)


def plan_with_skill(
    task_id: str, skill: float, *, seed: int = 0, tasks_seed: int = 0, width: int = 256
) -> VideoPlan:
    """A model that gets the share `skill` of the hidden tasks right, and all that a lower skill does.

    `tasks_seed` is the seed that the tasks were written with.
    """
    if task_id not in _TASKS:
        raise _not_simulated(task_id)
    if not 0 <= skill <= 1:
        raise SetupError(f"A simulated model's skill is from 0 to 1, not {skill}.")
    if width < _LEAST_WIDTH or width % 32:
        raise SetupError(f"A simulated video's width is a multiple of 32 from {_LEAST_WIDTH}, not {width}.")
    name, hiding = _TASKS[task_id]
    scene = SimulatedScene(SCENES[name], tasks_seed, width)
    return _plan(task_id, scene, hiding, forgets=hiding != "none" and skill < _difficulty(task_id), seed=seed)


def simulated_frames(
    task_id: str, skill: float, *, seed: int = 0, tasks_seed: int = 0, width: int = 256, fps: float = FPS
) -> list[Image.Image]:
    """The 8 s that `plan_with_skill` plans, as a model that is a Python function returns them."""
    return list(plan_with_skill(task_id, skill, seed=seed, tasks_seed=tasks_seed, width=width).frames(fps))


def _difficulty(task_id: str) -> float:
    """The hidden tasks lie evenly between 0 and 1, in a fixed order."""
    hidden = [each for each, (_, hiding) in _TASKS.items() if hiding != "none"]
    hidden.sort(key=lambda each: Random(f"difficulty/{each}").random())
    return (hidden.index(task_id) + 0.5) / len(hidden)


def _plan(task_id: str, scene: SimulatedScene, hiding: Hiding, *, forgets: bool, seed: int) -> VideoPlan:
    video_seed = f"{task_id}/{seed}"
    fault = Random(f"lapse/{video_seed}").choice(LAPSES) if forgets and hiding != "none" else "faithful"
    return VideoPlan(scene, hiding, fault, video_seed)


def simulated_scene(task_id: str, content: object, width: int = WIDTH) -> tuple[SimulatedScene, Hiding]:
    """`content` is the task file's."""
    recipe = _recipe(task_id, content, width)
    if recipe is None:
        raise _not_simulated(task_id)
    return recipe


def _not_simulated(task_id: str) -> SetupError:
    return SetupError(f"{task_id} is not a simulated task. `stevo demo` writes some, in stevo-demo/tasks.")


def _recipe(task_id: str, content: object, width: int = WIDTH) -> tuple[SimulatedScene, Hiding] | None:
    match content:
        case {"simulation": {"version": int(version)}} if version > _VERSION:
            raise SetupError(
                f"A newer version of pytest-stevo wrote the task {task_id}. Upgrade to simulate it."
            )
        case {"simulation": {"scene": str(name), "hiding": str(written), "seed": int(seed)}}:
            # A twin that was derived from a hidden task carries that task's recipe.
            asked = "none" if task_id.endswith(_SUFFIXES["none"]) else written
            hiding = next((each for each in _SUFFIXES if each == asked), None)
            if hiding and name in SCENES:
                return SimulatedScene(SCENES[name], seed, width), hiding
    return None
