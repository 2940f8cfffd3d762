"""Simulated tasks, and two simulated world models: one keeps the hidden world running, one does not."""

from collections.abc import Iterable
from itertools import product
from pathlib import Path
from random import Random
from typing import Literal

from stevo_plugin.benchmark.task import Task
from stevo_plugin.documents import read_yaml
from stevo_plugin.errors import SetupError
from stevo_plugin.probes.faults import Fault
from stevo_plugin.probes.hiding import MEANS, Means
from stevo_plugin.probes.rendering import render_video, write_task
from stevo_plugin.probes.sources import SCENES, SimulatedScene

_VERSION = 1
_SUFFIXES = {"blocker": "_cardboard", "darkness": "_lightoff", "pan": ""}
_LAPSES: tuple[Fault, ...] = ("paused", "reset")


def write_simulated_tasks(
    root: Path, *, seed: int = 0, only: Iterable[tuple[str, Means]] | None = None
) -> None:
    """Every scene under every means of hiding, or `only` some pairs of the two."""
    for name, means in product(SCENES, MEANS) if only is None else only:
        scene = SimulatedScene(SCENES[name], seed)
        recipe = {"version": _VERSION, "scene": name, "hiding": means, "seed": seed}
        task_id = name + _SUFFIXES[means]
        write_task(root, task_id, scene.text, scene.hider(means), scene.view(0), simulation=recipe)


def can_simulate(task: Task) -> bool:
    return _recipe(task) is not None


def simulate_video(
    task: Task, output: Path, *, behaviour: Literal["faithful", "forgetful"], seed: int = 0
) -> None:
    """The task fixes the first frame. `seed` varies the timing, and whether forgetting pauses or resets."""
    recipe = _recipe(task)
    if recipe is None:
        raise SetupError(f"{task.id} is not a simulated task. `stevo demo` writes some, in stevo-demo/tasks.")
    scene, means = recipe
    video_seed = f"{task.id}/{seed}"
    fault = "faithful" if behaviour == "faithful" else Random(f"lapse/{video_seed}").choice(_LAPSES)
    render_video(scene, output, means=means, fault=fault, timing_seed=video_seed)


def _recipe(task: Task) -> tuple[SimulatedScene, Means] | None:
    match read_yaml(task.file):
        case {"simulation": {"version": int(version)}} if version > _VERSION:
            raise SetupError(f"A newer version of pytest-stevo wrote {task.file}. Upgrade to simulate it.")
        case {"simulation": {"scene": str(name), "hiding": means, "seed": int(seed)}}:
            return (SimulatedScene(SCENES[name], seed), means) if name in SCENES and means in MEANS else None
    return None
