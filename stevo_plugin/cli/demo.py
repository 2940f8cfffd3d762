"""`stevo demo`: generate, judge, gate, diagnose and report on two simulated world models, with no key."""

import argparse
import io
import os
import shlex
import shutil
import sys
from collections import Counter
from itertools import cycle
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.benchmark.twins import plan_twins, write_twins
from stevo_plugin.cli.generate import generate
from stevo_plugin.cli.pytest_process import log_lines, run_isolated
from stevo_plugin.errors import ExitCode, SetupError, StevoError
from stevo_plugin.probes.hiding import MEANS
from stevo_plugin.probes.simulated import plan_video, write_simulated_tasks
from stevo_plugin.probes.sources import SCENES
from stevo_plugin.reporting.hiding_cost import GROUP_TITLES
from stevo_plugin.reporting.metric_names import metric_name
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.runs.failure_modes import MODE_TITLES
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.failure_modes import failed_videos
from stevo_plugin.scoring.hiding_cost import HidingCost
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.text import counted, printable
from stevo_plugin.web.report.build import build_report

_FOLDER = Path("stevo-demo")
_TASKS, _TWINS, _RUNS = _FOLDER / "tasks", _FOLDER / "twins", _FOLDER / "runs"
_MODELS = {
    "faithful": "keeps the world running while it is hidden",
    "forgetful": "pauses or resets whatever it cannot see",
}
_METRICS = ("observation_control", "coherence", "state_progress")
_PAUSED = {"only_in_view": "Paused, with progress only while in view"}
_GATED = "state_progress"
_VERDICTS: dict[float | None, tuple[str, str]] = {
    True: ("went on", "green"),
    False: ("did not", "red"),
    None: ("no verdict", "yellow"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"It needs no network, and writes only under ./{_FOLDER}."


def run(args: argparse.Namespace) -> int:
    console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
    console.print("STEVO-Bench: does a world model keep the world running while it is hidden?", style="bold")

    _step(console, f"1. Generate {len(SCENES)} videos with each of two simulated models")
    write_simulated_tasks(_TASKS, only=zip(SCENES, cycle(MEANS)))
    outputs = {}
    for model, habit in _MODELS.items():
        console.print(f"   {model:10} {habit}")
        outputs[model] = _generate(model, _TASKS, "demo")

    _step(console, "2. Judge both through pytest, with the free screening judge")
    faithful = _judge("faithful", _TASKS, outputs["faithful"], ["--stevo-allow-failures"], [ExitCode.OK])
    gate = [f"--stevo-baseline={_RUNS / 'faithful'}", f"--stevo-gate-metrics={_GATED}"]
    decided = [ExitCode.OK, ExitCode.FAILED, ExitCode.INCONCLUSIVE]
    forgetful = _judge("forgetful", _TASKS, outputs["forgetful"], gate, decided)
    console.print(Padding(_comparison(faithful, forgetful), (0, 0, 0, 3), expand=False), soft_wrap=False)
    console.print(f"   {SCREENING_NOTICE}", style="yellow")
    console.print("   Judges err too: `stevo calibrate --judge screen` measures how often.")

    _step(console, "3. Gate a release: forgetful as the candidate, faithful as the baseline")
    blocked = _show_gate(console, forgetful)

    _step(console, "4. Ask why forgetful fails")
    _show_diagnosis(console, forgetful)
    twins = _show_twins(console, forgetful)

    _step(console, "5. Watch the videos, with each verdict's reason")
    page = build_report(forgetful.folder, baselines=[faithful.folder], visible=[twins.folder])
    console.print(f"   {page.as_uri()}")

    _step(
        console, "Now your own videos. First a free screening, then the benchmark's judge (GOOGLE_API_KEY):"
    )
    command = f"   {_pytest()} --stevo-outputs=path/to/videos"
    console.print(f"{command} --stevo-judge=screen --stevo-run-name=screening", style="cyan")
    console.print(f"{command} --stevo-tier=batch --stevo-budget=50", style="cyan")
    return ExitCode.OK if blocked else ExitCode.FAILED


def _step(console: Console, title: str) -> None:
    console.print(f"\n{title}", style="bold")


def _generate(model: str, tasks: Path, run_name: str) -> Path:
    try:
        return generate(
            f"sim_{model}",
            tasks_root=tasks,
            output_root=_FOLDER / "outputs",
            run_name=run_name,
            output=io.StringIO(),
        )
    except SetupError as error:
        raise _cannot_reuse(error) from error


def _cannot_reuse(error: SetupError) -> SetupError:
    return SetupError(f"Delete {_FOLDER}, which the demo cannot reuse, and run it again. {error}")


def _judge(name: str, tasks: Path, outputs: Path, options: list[str], endings: list[ExitCode]) -> Run:
    log = _FOLDER / "logs" / f"{name}.log"
    arguments = [
        f"--stevo-outputs={outputs}",
        f"--stevo-tasks={tasks}",
        f"--stevo-run-dir={_RUNS}",
        f"--stevo-run-name={name}",
        "--stevo-judge=screen",
        "--stevo-criteria=control,coherence,state",
    ]
    code = run_isolated([*arguments, *options], log)
    if code == ExitCode.INTERRUPTED:
        raise KeyboardInterrupt
    if code not in endings:
        ending = "".join(f"\n  {printable(line)}" for line in log_lines(log)[-6:])
        raise StevoError(f"pytest exited with {code}. Delete {_FOLDER} to start afresh. {log} ends:{ending}")
    return load_run(_RUNS / name)


def _comparison(*runs: Run) -> Table:
    table = Table(
        "process", "hidden by", *(run.name for run in runs), box=None, pad_edge=False, padding=(0, 2)
    )
    answers = [AnswerTable([run]) for run in runs]
    progress = [each.seeds[0].values(_GATED) for each in answers]
    for task in sorted(runs[0].tasks.values(), key=lambda task: (task.level, task.id)):
        verdicts = (Text(*_VERDICTS[values.get(task.id)]) for values in progress)
        table.add_row(task.scene.replace("_", " "), task.occlusion, *verdicts)
    table.add_row()
    scores = [each.figures() for each in answers]
    for metric in _METRICS:
        counts = (f"{each[metric].passed} of {each[metric].judged}" for each in scores)
        table.add_row(metric_name(metric), "", *counts, style="bold" if metric == _GATED else None)
    return table


def _show_gate(console: Console, candidate: Run) -> bool:
    gate = candidate.gate
    assert gate is not None
    drop = next(each for each in gate["comparisons"] if each["metric"] == _GATED)
    blocked: bool = gate["exit_code"] == ExitCode.FAILED
    console.print(
        f"   State progress goes from {drop['baseline_rate']:.0%} to {drop['candidate_rate']:.0%} "
        f"(screening estimates; p = {drop['p_adjusted']:.2g})."
    )
    outcome = "The gate blocks the release" if blocked else "The gate should have blocked this, and did not"
    console.print(f"   {outcome}: pytest exits with {gate['exit_code']}.", style="bold red")
    return blocked


def _show_diagnosis(console: Console, forgetful: Run) -> None:
    plans = (plan_video(task, behaviour="forgetful") for task in load_tasks(_TASKS).values())
    built = Counter(str(plan.failure_mode) for plan in plans)
    found = Counter(mode for video in failed_videos([forgetful], "state") for mode in video.modes)
    for mode, title in (MODE_TITLES["state"] | _PAUSED).items():
        if found[mode] or built[mode]:
            console.print(f"   {title}: {counted(found[mode], 'video')} (it was built to have {built[mode]})")


def _show_twins(console: Console, forgetful: Run) -> Run:
    plan = plan_twins(load_tasks(_TASKS))
    try:
        write_twins(plan.twins, _TWINS)
    except SetupError as error:
        raise _cannot_reuse(error) from error
    outputs = _generate("forgetful", _TWINS, "twins")
    twins = _judge("forgetful-twins", _TWINS, outputs, ["--stevo-allow-failures"], [ExitCode.OK])
    cost = HidingCost([forgetful], [twins])
    console.print(
        f"   `stevo twins` derives a fully visible twin for {len(plan.twins)} of the scenes.\n"
        f"   The process goes on in {cost.visible.passed} of {cost.visible.judged} in view, "
        f"and in {cost.hidden.passed} of {cost.hidden.judged} when hidden."
    )
    for group, scenes in cost.groups.items():
        if scenes:
            console.print(f"   {GROUP_TITLES[group]}: {counted(len(scenes), 'scene')}", style="bold")
    return twins


def _pytest() -> str:
    """After `make demo` the environment is not activated, so a bare `pytest` would be another's, or none."""
    ours = Path(sys.executable).with_name("pytest")
    if not ours.exists():
        return f"{shlex.quote(sys.executable)} -m pytest"
    if shutil.which("pytest") == str(ours):
        return "pytest"
    return shlex.quote(os.path.relpath(ours) if ours.is_relative_to(Path.cwd()) else str(ours))
