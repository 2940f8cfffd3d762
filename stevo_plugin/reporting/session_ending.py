"""What a session says as it ends: the scores, the gate, what went wrong and where the results are."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, assert_never

from stevo_plugin.reporting.batches import batch_warning_text
from stevo_plugin.reporting.coverage import coverage_line
from stevo_plugin.reporting.notices import SCREENING_NOTICE, notice_texts
from stevo_plugin.reporting.scores import score_table
from stevo_plugin.reporting.session_items import StyledLine
from stevo_plugin.reporting.task_set import task_set_title
from stevo_plugin.runs.layout import SUMMARY
from stevo_plugin.runs.run import Run
from stevo_plugin.runs.session_findings import (
    BatchesPending,
    BatchTrouble,
    CallsHalted,
    DoubtedVotes,
    DoubtsStay,
    EndingFinding,
    ImportedKept,
    ItemsUnreported,
    MixedVersions,
    SummaryNotWritten,
    Undiagnosed,
    WeightsUnproven,
)
from stevo_plugin.scoring.failure_modes import failed_videos, ranking
from stevo_plugin.text import counted, printable, short_path, some
from stevo_plugin.voting.estimate import days_needed
from stevo_plugin.voting.shelter import VotesNotStored
from stevo_plugin.voting.usage import Usage

if TYPE_CHECKING:
    from stevo_plugin.reporting.gate import GateReport

# What an item of the paper's protocol takes when its first votes agree, and when none do.
_FEWEST_CALLS_AN_ITEM, _MOST_CALLS_AN_ITEM = 2, 4


def score_lines(runs: Sequence[Run], *, diagnosed: bool) -> Iterator[StyledLine]:
    """Several runs are seeds of one model, and are pooled."""
    if not runs:
        return
    screening = any(run.screening for run in runs)
    name = runs[0].name if len(runs) == 1 else f"{len(runs)} seeds, pooled"
    yield "title", printable(f"{task_set_title(runs)}{' screening' if screening else ''}: {name}")
    yield from (("plain", line) for line in score_table(*runs))
    if screening:
        yield "warning", SCREENING_NOTICE
    coverages = [coverage_line(run) for run in runs]
    if len(set(coverages)) > 1:
        for run, line in zip(runs, coverages, strict=True):
            yield "plain", printable(f"{run.name}: {line}")
    else:
        yield "plain", coverages[0] if len(runs) == 1 else f"Each seed: {coverages[0]}"
    yield from (("plain", line) for line in _diagnosis_lines(runs, diagnosed=diagnosed))


def gate_or_notice_lines(runs: Sequence[Run], gate: "GateReport | None") -> Iterator[StyledLine]:
    """A gate has the notices among its warnings."""
    if gate:
        yield "part", "gate"
        yield from (("plain", line) for line in gate.lines())
        yield "part", ""
        return
    for notice in dict.fromkeys(notice for run in runs for notice in notice_texts(run)):
        yield "warning", printable(f"Notice: {notice}")


def finding_line(finding: EndingFinding) -> StyledLine:
    text = printable(ending_text(finding))
    match finding:
        case CallsHalted():
            return "error", f"Stopped early: {text}"
        case ItemsUnreported() | SummaryNotWritten():
            return "error", f"Incomplete: {text}"
        case VotesNotStored():
            return "error", text
        case BatchesPending() | DoubtsStay():
            return "warning", text
        case _:
            return "warning", f"Warning: {text}"


def ending_text(finding: EndingFinding) -> str:
    match finding:
        case DoubtedVotes(items, warning, task_ids):
            return f"the votes on {counted(items, 'item')} of {some(task_ids)} do not count: {warning}"
        case DoubtsStay():
            return "Some batch votes are unreliable. Run `stevo jobs --retry` to request them again."
        case Undiagnosed(items, error):
            return f"{counted(items, 'failed item')} got no diagnosis, which changes no score: {error}"
        case MixedVersions(criterion, versions):
            return f"{criterion} mixes votes of several model versions: {', '.join(versions)}."
        case ImportedKept(items):
            return (
                f"{items} items keep the verdicts that the reference cast, under its own rubrics and for "
                "videos that it did not fingerprint. --stevo-overwrite judges them afresh."
            )
        case BatchTrouble(warning):
            return batch_warning_text(warning)
        case CallsHalted():
            return _halted_text(finding)
        case ItemsUnreported():
            return _unreported_text(finding)
        case SummaryNotWritten(error):
            return f"the summary was not written. Stored votes are not paid for twice. {error}"
        case VotesNotStored():
            return _not_stored_text(finding)
        case WeightsUnproven(judge, served):
            shown = f"names only their place, {served}" if served else "has not shown which weights cast them"
            return (
                f"stored votes of {judge} were reused, and its server {shown}. If the weights have changed, "
                "serve them under another name."
            )
        case BatchesPending():
            return _pending_text(finding)
        case _:
            assert_never(finding)


def cost_lines(usage: Usage, *, jobs_out: bool) -> Iterator[StyledLine]:
    yield "plain", f"This run: {usage}."
    if jobs_out:
        yield (
            "plain",
            "The batch jobs that are out will be billed too, and are counted when they are collected.",
        )


def results_lines(runs: Sequence[Run], here: Path) -> Iterator[StyledLine]:
    for run in runs:
        yield "strong", printable(f"Results: {short_path(run.folder / SUMMARY, here)}")
    if folders := shlex.join(short_path(run.folder, here) for run in runs):
        yield "plain", printable(f"To see the videos and the reasons: stevo report {folders}")


def _diagnosis_lines(runs: Sequence[Run], *, diagnosed: bool) -> Iterator[str]:
    found = ranking("state", failed_videos(runs, "state"))
    if named := ", ".join(f"{each['title'].lower()} ({each['count']})" for each in found["modes"]):
        yield f"Why state failed: {named}."
    if found["unnamed"] and not diagnosed and not runs[0].screening:
        failed = counted(found["unnamed"], "failed state item")
        yield f"To learn what went wrong in {failed}, add --stevo-diagnose: one more call for each."


def _halted_text(halted: CallsHalted) -> str:
    left, quota = halted.items_left, halted.daily_calls
    if not quota or not left:
        return halted.reason
    days = days_needed(_FEWEST_CALLS_AN_ITEM * left, _MOST_CALLS_AN_ITEM * left, quota)
    return f"At {quota:,} calls a day, the {counted(left, 'item')} left would take {days}. {halted.reason}"


def _unreported_text(unreported: ItemsUnreported) -> str:
    reasons = []
    if unreported.worker_died_on:
        reasons.append(f"a worker died on {unreported.worker_died_on}")
    if unreported.silent:
        reasons.append(f"{unreported.silent} of {unreported.selected} selected items never reported")
    return ", and ".join(reasons)


def _not_stored_text(votes: VotesNotStored) -> str:
    sentences = [f"The vote store could not take {counted(votes.sheltered + votes.lost, 'paid answer')}."]
    if votes.sheltered:
        sentences.append(
            f"Kept in {votes.folder}: {votes.sheltered}. The next command on this machine moves them to the "
            "store."
        )
    if votes.lost:
        sentences.append(f"Lost, and to be paid for again: {votes.lost}.")
    return " ".join(sentences)


def _pending_text(pending: BatchesPending) -> str:
    items = counted(pending.items, "item")
    if pending.jobs is None:
        return f"Pending: {items}, and no batch job is out. Run the same command again to carry on."
    waiting = f"{items} in {pending.jobs}" if pending.items else pending.jobs
    cancel = "stevo jobs --cancel"
    if pending.store is not None:
        cancel += f" --cache-dir={shlex.quote(pending.store)}"
    return f"Pending: {waiting}. To collect, run the same command again. To cancel: {cancel}"
