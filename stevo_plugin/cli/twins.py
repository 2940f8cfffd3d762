"""`stevo twins`: write a tasks folder with each scene's fully visible twin, or its timed twins."""

import argparse
from collections.abc import Container, Mapping, Sequence
from pathlib import Path

from stevo_plugin.argument_parser import number
from stevo_plugin.benchmark.dataset import DEFAULT_TASKS, ensure_tasks
from stevo_plugin.benchmark.selection import sample_ids
from stevo_plugin.benchmark.task import Task, load_tasks
from stevo_plugin.benchmark.twins import plan_twins, write_twins
from stevo_plugin.benchmark.twins_folder import refuse_tasks_folder, write_folders
from stevo_plugin.errors import ExitCode, SetupError
from stevo_plugin.text import counted, printable, some

_CAMERA_FPS = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder for the twins")
    parser.add_argument(
        "--tasks",
        type=Path,
        default=DEFAULT_TASKS,
        metavar="DIR",
        help="the hidden tasks (default: %(default)s)",
    )
    parser.add_argument(
        "--sample", type=number("count"), metavar="N", help="only the scenes of the sample of N tasks"
    )
    parser.add_argument(
        "--hidden-for",
        type=number("positive"),
        nargs="+",
        metavar="SECONDS",
        help="in place of a visible twin, one that hides for each of these lengths, such as 1 2 4 8",
    )
    parser.add_argument(
        "--fps",
        type=number("positive"),
        metavar="N",
        help=f"the camera model's frame rate, which makes a length into a hold (default: {_CAMERA_FPS})",
    )


def run(args: argparse.Namespace) -> int:
    if args.fps and not args.hidden_for:
        raise SetupError("--fps sets the holds of --hidden-for. Give that too, or leave --fps out.")
    ensure_tasks(args.tasks, download=args.tasks == DEFAULT_TASKS)
    tasks = load_tasks(args.tasks)
    refuse_tasks_folder(args.out, args.tasks, tasks.values())
    refuse_tasks_folder(args.out, DEFAULT_TASKS, ())
    scenes = None
    if args.sample is not None:
        scenes = {tasks[task_id].scene for task_id in sample_ids(tasks, args.sample, camera=False)}
    if args.hidden_for:
        _write_timed(args, tasks, scenes)
    else:
        _write_visible(args, tasks, scenes)
    print(
        f"Next, run `stevo generate` with --tasks-root {args.out}, then pytest with --stevo-tasks={args.out}."
    )
    return ExitCode.OK


def _write_timed(args: argparse.Namespace, tasks: Mapping[str, Task], scenes: Container[str] | None) -> None:
    from stevo_plugin.benchmark.timed_twins import BENCHMARK_PAN, plan_timed_twins  # it loads NumPy

    fps = args.fps or _CAMERA_FPS
    plan = plan_timed_twins(tasks, args.hidden_for, fps, scenes)
    if plan.twins:
        write_folders(plan.twins, args.out)
    _print_left_out(plan.left_out)
    if not plan.twins:
        raise SetupError("No timed twin could be derived. Give tasks whose prompt or pose hides the subject.")
    print(
        f"Timed twins in {args.out}: {len(plan.twins)}, from {counted(len(plan.sources), 'scene')}, derived "
        f"by pytest-stevo. Scenes left out: {len(plan.left_out)}."
    )
    _print_frameless([task.id for task in plan.sources if task.frame is None])
    if poseless := [task.scene for task in plan.sources if not task.poses]:
        print(printable(f"These had no pose, and hold in the pan {BENCHMARK_PAN!r}: {some(poseless, 3)}."))
    print(
        f"A text model's videos must be longer than {max(args.hidden_for):g} s. A camera model needs `hold`, "
        f"and the holds are for {fps:g} frames a second (--fps)."
    )


def _print_left_out(reasons: Mapping[str, str]) -> None:
    for scene, reason in reasons.items():
        print(printable(f"Left out {scene}: {reason}."))


def _print_frameless(task_ids: Sequence[str]) -> None:
    if task_ids:
        print(printable(f"No initial frame, as in their hidden tasks: {some(task_ids, 3)}."))


def _write_visible(
    args: argparse.Namespace, tasks: Mapping[str, Task], scenes: Container[str] | None
) -> None:
    plan = plan_twins(tasks, scenes)
    if plan.twins:
        write_twins(plan.twins, args.out)
    _print_left_out(plan.left_out)
    if not plan.twins:
        raise SetupError(
            "No twin could be derived. Give one task of each scene its prompt without the hiding, as "
            "`prompts.video_WM_visible`, or write the twin yourself, as a task named SCENE_00."
        )
    derived = sum(twin.prompt is not None for twin in plan.twins)
    print(
        f"Twins in {args.out}: {derived} derived by pytest-stevo, "
        f"{len(plan.twins) - derived} copied from the folder's own _00 tasks. "
        f"Scenes left out: {len(plan.left_out)}."
    )
    _print_frameless([twin.id for twin in plan.twins if twin.source.frame is None])
    if plan.unshared:
        print(
            "These have another frame, trigger or expected process than their scene's twin, so the judge may "
            f"expect another process of them: {printable(some(plan.unshared))}."
        )
    print("Twins have no camera pose. A camera model needs a default pose that keeps the subject in view.")
