"""From a run folder to its report.html: which runs and tasks are shown, and what is kept off the page."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from stevo_plugin.agreement.figures import run_agreement
from stevo_plugin.benchmark.dataset import DEFAULT_TASKS
from stevo_plugin.benchmark.hiding import requested_hiding
from stevo_plugin.benchmark.submission import with_scene_aliases
from stevo_plugin.benchmark.task import Task, load_tasks
from stevo_plugin.errors import SetupError
from stevo_plugin.gate.result import GateResult
from stevo_plugin.reporting.agreement import run_json
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.labels import read_labels
from stevo_plugin.runs.result import Result, status_of_answer
from stevo_plugin.runs.run import SCREENING_NOTICE, Run, TaskEntry
from stevo_plugin.scoring.hiding_cost import cost_of_hiding
from stevo_plugin.scoring.parts import with_judges_of
from stevo_plugin.storage import write_bytes
from stevo_plugin.text import counted
from stevo_plugin.web.page import digest, render_page
from stevo_plugin.web.report.baseline import changes_from, gate_baseline, stored_gate
from stevo_plugin.web.report.cards import TaskCard, dispute_counts, make_cards, metric_of
from stevo_plugin.web.report.explanations import Explanations
from stevo_plugin.web.report.footage import FootageLibrary
from stevo_plugin.web.report.overview import figures_of, funnel_of, rates_of

REPORT = "report.html"
_STYLES = ("list.css", "task.css", "modes.css")
_SCRIPTS = ("address.js", "list.js", "player.js", "task.js", "main.js")
# A folder's name may have a few words, but punctuation before a space ends the path.
_FOLDER = r"""(?:[^\s/\\.:,;'"]+ ){0,4}[^\s/\\]+[/\\]+"""
_FOLDERS = re.compile(rf"""(?<![^\s'"`(\[=])(?:/|[A-Za-z]:[/\\]+)(?:{_FOLDER})+""")


def build_report(
    run_folder: Path,
    *,
    baseline: Path | None = None,
    visible: Path | None = None,
    copy_videos: bool = False,
    judge: str | None = None,
    tasks: Path | None = None,
    progress: Callable[[int, int], object] = lambda done, total: None,
    warn: Callable[[str], object] = lambda message: None,
) -> Path:
    """Write the page into the run folder and return its path. The summary is only read."""
    whole = load_run(run_folder)
    chosen = whole.judged_by(judge) if judge else whole
    # The gate was decided on the active judges' verdicts, so it says nothing of another's.
    gate = stored_gate(whole) if chosen.active == whole.active else None
    known = _known_tasks(chosen, tasks)
    run, earlier = _shown(chosen, known), _baseline(chosen, baseline, gate, known)
    why = Explanations(run, earlier, cost_of_hiding([chosen], [load_run(visible)] if visible else []))

    library = FootageLibrary(
        run.folder, copy_videos=copy_videos, baseline_folder=earlier.folder if earlier else None
    )
    funnel, changes = funnel_of(run), changes_from(earlier, run) if earlier else None
    labels, cards = read_labels(run), []
    for card in make_cards(run, earlier, changes.flips if changes else {}, funnel, labels.current, library):
        cards.append(card)
        progress(len(cards), len(run.tasks))
    agreement = run_agreement(chosen)
    notices = [
        *chosen.notices,
        *([] if agreement else labels.unreadable),
        *_notices(run, earlier, gate, cards),
    ]
    page = render_page(
        "stevo_plugin.web.report",
        "report.html",
        styles=_STYLES,
        scripts=_SCRIPTS,
        **figures_of(run),
        all_tasks=len(chosen.expected),
        baseline=earlier,
        earlier_scores=earlier and rates_of(_on_sample_of(run, earlier)),
        changes=changes,
        gate=gate,
        slugs=whole.slugs if whole.by_judge else [],
        funnel=funnel,
        why=why,
        cards=cards,
        pictures={digest(picture): picture for card in cards for picture in card.pictures()},
        agreement=run_json(agreement) if agreement else None,
        notices=notices,
        url=library.url,
        without_folders=without_folders,
        status_of_answer=status_of_answer,
        dispute_counts=dispute_counts,
        metric_of=metric_of,
    )
    write_bytes(run.folder / REPORT, page)
    own = [card.own.footage for card in cards]
    others = [card.earlier.footage for card in cards if card.earlier]
    for warning in (*labels.unreadable, *library.tidy_copies(own, others)):
        warn(warning)
    return run.folder / REPORT


def _baseline(run: Run, named: Path | None, gate: GateResult | None, known: dict[str, Task]) -> Run | None:
    if named:
        return _shown(with_judges_of(load_run(named), run), known)
    found = gate_baseline(run, gate) if gate else None
    return _shown(found, known) if found else None


def _on_sample_of(run: Run, baseline: Run) -> Run:
    """Beside a sample's rate, the baseline's rate on other tasks would mislead."""
    shared = {task_id: task for task_id, task in baseline.tasks.items() if task_id in run.tasks}
    return baseline if run.sample is None else replace(baseline, tasks=shared)


def _shown(run: Run, known: dict[str, Task]) -> Run:
    """The run's expected tasks, less those that its sample left unjudged, with what `known` adds to them."""
    entries = [
        _filled(entry, known[entry.id], run) if entry.id in known else entry
        for entry in run.expected
        if run.sample is None or entry.id in run.sample or run.results(entry.id)
    ]
    judgings = [
        replace(judging, results={task_id: _published(result) for task_id, result in judging.results.items()})
        for judging in run.judgings
    ]
    return replace(run, tasks={entry.id: entry for entry in entries}, judgings=judgings)


def _published(result: Result) -> Result:
    messages = (result.error, result.warning, result.diagnosis_error)
    error, warning, diagnosis_error = (text and without_folders(text) for text in messages)
    return replace(result, error=error, warning=warning, diagnosis_error=diagnosis_error)


def without_folders(text: str) -> str:
    """A page may be published, so it names files and not the folders that they lie in."""
    return _FOLDERS.sub("", text)


def _known_tasks(run: Run, root: Path | None) -> dict[str, Task]:
    """Those of `root`. With none, the default folder's, if the run has a use for them."""
    if root is not None:
        if not root.is_dir():
            raise SetupError(f"There is no tasks folder at {root}. Check --tasks, or run `stevo fetch`.")
        return with_scene_aliases(load_tasks(root))
    if all(map(_has_frame, run.tasks.values())) or not DEFAULT_TASKS.is_dir():
        return {}
    try:
        return with_scene_aliases(load_tasks(DEFAULT_TASKS))
    except SetupError:
        return {}


def _filled(entry: TaskEntry, task: Task, run: Run) -> TaskEntry:
    entry = entry if _has_frame(entry) else replace(entry, frame=task.frame)
    if entry.digest is not None:
        return entry
    prompt = task.camera_prompt if run.camera else entry.prompt or task.video_prompt
    hiding = requested_hiding(task, camera=bool(run.camera))
    return replace(
        entry, prompt=prompt, occlusion=hiding if entry.occlusion == "unknown" else entry.occlusion
    )


def _has_frame(entry: TaskEntry) -> bool:
    return entry.frame is not None and entry.frame.is_file()


def _notices(
    run: Run, baseline: Run | None, gate: GateResult | None, cards: Sequence[TaskCard]
) -> Iterator[str]:
    if run.has_rival_judges:
        yield f"This folder holds several judges: {', '.join(run.slugs)}. --judge shows another's verdicts."
    if baseline and baseline.screening and not run.screening:
        yield f"The baseline, {baseline.name}: {SCREENING_NOTICE}"
    if gate and gate.baselines and not baseline:
        yield (
            f"The gate's baseline, {gate.baselines[0]}, is not beside this run as the gate saw it. "
            "Name it with --baseline to see the flipped tasks."
        )
    if any(result.imported for judging in run.active.values() for result in judging.results.values()):
        yield (
            "This run has verdicts that the reference cast. It does not record a video's bytes, "
            "so a video that was replaced since then cannot be told from the judged one."
        )
    judged = [card.own for card in cards if run.verdicts(card.own.task.id)]
    if unplayable := sum(side.footage.file is None for side in judged):
        yield (
            f"{counted(unplayable, 'judged video')} cannot be played: moved, damaged or changed since "
            "judging. The scores are still those of the videos as they were."
        )
