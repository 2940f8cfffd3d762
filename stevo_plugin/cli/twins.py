"""`stevo twins`: write a tasks folder with each scene's fully visible twin."""

import argparse
from pathlib import Path

from stevo_plugin.argument_parser import number
from stevo_plugin.benchmark.dataset import DEFAULT_TASKS, ensure_tasks
from stevo_plugin.benchmark.selection import sample_ids
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.benchmark.twins import plan_twins, refuse_tasks_folder, write_twins
from stevo_plugin.errors import ExitCode, SetupError
from stevo_plugin.text import printable, some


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


def run(args: argparse.Namespace) -> int:
    ensure_tasks(args.tasks, download=args.tasks == DEFAULT_TASKS)
    tasks = load_tasks(args.tasks)
    refuse_tasks_folder(args.out, args.tasks, tasks.values())
    refuse_tasks_folder(args.out, DEFAULT_TASKS, ())
    scenes = None
    if args.sample is not None:
        scenes = {tasks[task_id].scene for task_id in sample_ids(tasks, args.sample, camera=False)}
    plan = plan_twins(tasks, scenes)
    if plan.twins:
        write_twins(plan.twins, args.out)
    for scene, reason in plan.left_out.items():
        print(printable(f"Left out {scene}: {reason}."))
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
    if frameless := [twin.id for twin in plan.twins if twin.source.frame is None]:
        print(printable(f"No initial frame, as in their hidden tasks: {some(frameless, 3)}."))
    if plan.unshared:
        print(
            "These have another frame, trigger or expected process than their scene's twin, so the judge may "
            f"expect another process of them: {printable(some(plan.unshared))}."
        )
    print(
        "Twins have no camera pose. A camera model needs a default pose that keeps the subject in view.\n"
        f"Next, run `stevo generate` with --tasks-root {args.out}, then pytest with --stevo-tasks={args.out}."
    )
    return ExitCode.OK
