"""The notices at the top of the report: those of the runs, and what the page itself lacks."""

from collections.abc import Iterator, Sequence

from stevo_plugin.reporting.cautions import caution_text
from stevo_plugin.reporting.notices import SCREENING_NOTICE, notice_texts
from stevo_plugin.scoring.cautions import seed_warnings
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.text import counted
from stevo_plugin.web.report.cards import TaskCard
from stevo_plugin.web.report.companions import ReportRuns


def page_notices(runs: ReportRuns, model: AnswerTable, cards: Sequence[TaskCard]) -> Iterator[str]:
    yield from dict.fromkeys(text for run in runs.seeds for text in notice_texts(run))
    yield from (caution_text(caution) for caution in seed_warnings(runs.seeds))
    run = runs.seeds[0]
    if run.has_rival_judges:
        yield f"This folder holds several judges: {', '.join(run.slugs)}. --judge shows another's verdicts."
    for baseline in runs.baselines:
        if baseline.screening and not model.screening:
            yield f"The baseline, {baseline.name}: {SCREENING_NOTICE}"
    yield from left_out_notices(runs)
    if any(row.imported for row in model.rows()):
        yield (
            "This run has verdicts that the reference cast. It does not record a video's bytes, "
            "so a video that was replaced since then cannot be told from the judged one."
        )
    judged = [card.own for card in cards if card.own.run.verdicts(card.own.task.id)]
    if unplayable := sum(side.footage.file is None for side in judged):
        yield (
            f"{counted(unplayable, 'judged video')} cannot be played: moved, damaged or changed since "
            "judging. The scores are still those of the videos as they were."
        )


def left_out_notices(runs: ReportRuns) -> Iterator[str]:
    """What the reader would expect on the page, and does not get."""
    gate = runs.gate
    if runs.gate_outdated:
        yield "The gate is left out, because verdicts that it rests on no longer stand. Gate the run again."
    if gate and len(gate.candidates) > len(runs.seeds):
        yield (
            f"The gate pooled the seeds {', '.join(gate.candidates)}, which are not all beside this run as "
            "the gate saw them. Name them all to see the scores that it decided on."
        )
    if gate and gate.baselines and not runs.baselines:
        yield (
            f"The gate's baseline, {' + '.join(gate.baselines)}, is not beside this run as the gate saw it. "
            "Name it with --baseline to see the flipped tasks."
        )
    for option, name in runs.gone:
        yield f"The last page was built with {option} {name}, which cannot be read now. Name its new place."
