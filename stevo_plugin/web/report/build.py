"""From a run folder to its report.html."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from stevo_plugin.agreement.figures import run_agreement
from stevo_plugin.benchmark.task import Task
from stevo_plugin.gate.result import GateResult
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.rates import Scores, coverage, is_complete
from stevo_plugin.runs.run import SCREENING_NOTICE, Run
from stevo_plugin.scoring.comparability import with_judges_of
from stevo_plugin.storage import write_bytes
from stevo_plugin.text import counted
from stevo_plugin.web.report import wording
from stevo_plugin.web.report.cards import Card, make_cards, questions_of
from stevo_plugin.web.report.changes import changes_from
from stevo_plugin.web.report.footage import FootageLibrary
from stevo_plugin.web.report.funnel import funnel_of
from stevo_plugin.web.report.gating import gate_baseline, stored_gate
from stevo_plugin.web.report.judging import judging_rows
from stevo_plugin.web.report.page import render
from stevo_plugin.web.report.pictures import key_of
from stevo_plugin.web.report.privacy import without_local_paths
from stevo_plugin.web.report.sources import described, known_tasks

REPORT = "report.html"


def build_report(
    run_folder: Path,
    *,
    baseline: Path | None = None,
    copy_videos: bool = False,
    judge: str | None = None,
    tasks: Path | None = None,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Path:
    """Write the page into the run folder and return its path. The summary is only read."""
    whole = load_run(run_folder)
    chosen = whole.judged_by(judge) if judge else whole
    # The gate was decided on the active judges' verdicts, so it says nothing of another's.
    gate = stored_gate(whole) if chosen.active == whole.active else None
    known = known_tasks(chosen, tasks)
    run, earlier = _shown(chosen, known), _baseline(chosen, baseline, gate, known)

    library = FootageLibrary(
        run.folder, copy_videos=copy_videos, baseline_folder=earlier.folder if earlier else None
    )
    funnel, changes = funnel_of(run), changes_from(earlier, run) if earlier else None
    cards = []
    for card in make_cards(run, earlier, changes.flips if changes else {}, funnel, library):
        cards.append(card)
        progress(len(cards), len(run.tasks))
    page = render(
        **_figures(run),
        baseline=earlier,
        earlier_scores=earlier and _scores(earlier),
        changes=changes,
        gate=gate,
        slugs=whole.slugs if whole.by_judge else [],
        funnel=funnel,
        cards=cards,
        pictures={key_of(picture): picture for card in cards for picture in card.pictures()},
        agreement=run_agreement(chosen),
        notices=list(_notices(run, earlier, gate, cards)),
        url=library.url,
    )
    write_bytes(run.folder / REPORT, page)
    if copy_videos:
        library.remove_other_copies(
            side.footage for card in cards for side in (card.own, card.earlier) if side
        )
    return run.folder / REPORT


def _baseline(run: Run, named: Path | None, gate: GateResult | None, known: dict[str, Task]) -> Run | None:
    if named:
        return _shown(with_judges_of(load_run(named), run), known)
    found = gate_baseline(run, gate) if gate else None
    return _shown(found, known) if found else None


def _shown(run: Run, known: dict[str, Task]) -> Run:
    return without_local_paths(described(run, known))


def _figures(run: Run) -> dict[str, Any]:
    scores, questions, rows = _scores(run), questions_of(run), judging_rows(run)
    metrics = [
        metric for metric in wording.METRICS if set(run.metrics[metric].question_names) <= set(questions)
    ]
    # The leading two that have verdicts, so that a run of one criterion still opens on a figure.
    leading = sorted(wording.HEADLINE, key=lambda metric: not scores["overall"][metric].judged)
    return {
        "run": run,
        "scores": scores,
        "questions": questions,
        "metrics": metrics,
        "headline": [metric for metric in leading if metric in metrics][:2],
        "coverage": coverage(run),
        "complete": is_complete(run),
        "imported": any(task.digest is None for task in run.tasks.values()),
        "protocol": rows,
        "judges": list(dict.fromkeys(judge for row in rows for judge in row.judges)),
        "unrequested": sum(run.answered_by_rule(task.id, "trigger_applied") for task in run.expected),
        "screening_notice": SCREENING_NOTICE,
    }


def _scores(run: Run) -> dict[str, Any]:
    scores = Scores([run])
    return {"overall": scores.of(), "category": scores.by_category(), "occlusion": scores.by_occlusion()}


def _notices(run: Run, baseline: Run | None, gate: GateResult | None, cards: Sequence[Card]) -> Iterator[str]:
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
