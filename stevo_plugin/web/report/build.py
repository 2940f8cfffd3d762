"""From a run folder to its report.html: which runs and tasks are shown, and what is kept off the page."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from stevo_plugin.agreement.figures import run_agreement
from stevo_plugin.benchmark.dataset import DEFAULT_TASKS
from stevo_plugin.benchmark.hiding import requested_hiding
from stevo_plugin.benchmark.submission import with_scene_aliases
from stevo_plugin.benchmark.task import Task, load_tasks
from stevo_plugin.errors import SetupError
from stevo_plugin.reporting.agreement import run_json
from stevo_plugin.reporting.notices import unreadable_label_text
from stevo_plugin.reporting.paths import without_folders
from stevo_plugin.reporting.task_set import task_set_title
from stevo_plugin.runs.labels import read_labels
from stevo_plugin.runs.layout import CHECKPOINT_RECORD, CURVE_PAGE, REPORT
from stevo_plugin.runs.result import Result, status_of_answer
from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.scoring.hiding_cost import cost_of_hiding
from stevo_plugin.scoring.memory_curve import memory_curve
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.storage import write_bytes
from stevo_plugin.web.page import digest, render_page
from stevo_plugin.web.report.baseline import changes_from
from stevo_plugin.web.report.cards import any_worse, dispute_counts, make_cards, metric_of
from stevo_plugin.web.report.companions import gather_runs, remember_build
from stevo_plugin.web.report.explanations import Explanations
from stevo_plugin.web.report.footage import FootageLibrary
from stevo_plugin.web.report.funnel import funnel_of
from stevo_plugin.web.report.memory import MemorySection
from stevo_plugin.web.report.notices import left_out_notices, page_notices
from stevo_plugin.web.report.overview import overview_of, rates_of

_STYLES = ("list.css", "task.css", "modes.css", "memory.css")
_SCRIPTS = ("address.js", "list.js", "player.js", "task.js", "main.js")


def build_report(
    *folders: Path,
    baselines: Sequence[Path] = (),
    visible: Sequence[Path] = (),
    copy_videos: bool = False,
    judge: str | None = None,
    tasks: Path | None = None,
    progress: Callable[[int, int], object] = lambda done, total: None,
    warn: Callable[[str], object] = lambda message: None,
) -> Path:
    """`folders` are the seeds of one model. The page is written into the first, and its path returned."""
    runs = gather_runs(folders, baselines, visible, judge)
    known = _known_tasks(runs.seeds[0], tasks)
    model = AnswerTable([_shown(run, known) for run in runs.seeds])
    baseline = AnswerTable([_shown(run, known) for run in runs.baselines]) if runs.baselines else None
    changes = changes_from(baseline, model, runs.gate if runs.gated_against else None) if baseline else None
    why = Explanations(model, baseline, cost_of_hiding(runs.seeds, runs.visible), runs.visible or runs.seeds)

    others = [run.folder for run in (*runs.seeds, *runs.baselines, *runs.visible)]
    library = FootageLibrary(runs.folder, copy_videos=copy_videos, others=others, has_baseline=bool(baseline))
    funnel, labels = funnel_of(model), [read_labels(run) for run in model.runs]
    cards = []
    for card in make_cards(model, changes, why.twins, funnel, [each.current for each in labels], library):
        cards.append(card)
        progress(len(cards), funnel.total)

    agreement = run_agreement(runs.seeds[0]) if len(runs.seeds) == 1 else None
    unreadable = [unreadable_label_text(error) for each in labels for error in each.unreadable]
    page = render_page(
        "stevo_plugin.web.report",
        "report.html",
        styles=_STYLES,
        scripts=_SCRIPTS,
        **overview_of(model),
        task_set=task_set_title(runs.seeds),
        all_tasks=len(runs.seeds[0].expected),
        baseline=baseline,
        earlier_scores=rates_of(_on_sample_of(model, baseline)) if baseline else None,
        changes=changes,
        gate=runs.gate,
        gated_against=runs.gated_against,
        slugs=runs.slugs,
        curve_url=f"../{CURVE_PAGE}" if (runs.folder / CHECKPOINT_RECORD).exists() else None,
        funnel=funnel,
        why=why,
        memory=MemorySection(memory_curve(runs.seeds), model),
        cards=cards,
        pictures={digest(picture): picture for card in cards for picture in card.pictures()},
        agreement=run_json(agreement) if agreement else None,
        notices=[*([] if agreement else unreadable), *page_notices(runs, model, cards)],
        url=library.url,
        status_of_answer=status_of_answer,
        any_worse=any_worse,
        dispute_counts=dispute_counts,
        metric_of=metric_of,
    )
    write_bytes(runs.folder / REPORT, page)
    remember_build(runs.folder, runs.last_build)

    own = [side.footage for card in cards for side in (card.own, card.twin) if side]
    of_baseline = [card.earlier.footage for card in cards if card.earlier]
    # The copies of a run that is gone may be the last there are.
    tidied = [] if runs.gone else library.tidy_copies(own, of_baseline)
    for warning in (*left_out_notices(runs), *unreadable, *tidied):
        warn(warning)
    return runs.folder / REPORT


def _on_sample_of(model: AnswerTable, baseline: AnswerTable) -> AnswerTable:
    """Beside a sample's rate, the baseline's rate on other tasks would mislead."""
    if model.runs[0].sample is None:
        return baseline
    narrowed = []
    for run in baseline.runs:
        shared = {task_id: task for task_id, task in run.tasks.items() if task_id in model.tasks}
        narrowed.append(replace(run, tasks=shared))
    return AnswerTable(narrowed)


def _shown(run: Run, known: dict[str, Task]) -> Run:
    """The run's expected tasks, less those that its sample left unjudged, with what `known` adds to them."""
    entries = [
        _filled(entry, known[entry.id], run) if entry.id in known else entry
        for entry in run.expected
        if run.sample is None or entry.id in run.sample or _was_selected(run, entry.id)
    ]
    judgings = [
        replace(
            judging, results={task_id: _publishable(result) for task_id, result in judging.results.items()}
        )
        for judging in run.judgings
    ]
    return replace(run, tasks={entry.id: entry for entry in entries}, judgings=judgings)


def _was_selected(run: Run, task_id: str) -> bool:
    return any(task_id in each.results or task_id in each.unfinished for each in run.active.values())


def _publishable(result: Result) -> Result:
    return replace(
        result,
        error=result.error and without_folders(result.error),
        warning=result.warning and without_folders(result.warning),
        diagnosis_error=result.diagnosis_error and without_folders(result.diagnosis_error),
    )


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
