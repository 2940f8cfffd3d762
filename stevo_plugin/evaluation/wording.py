"""What a session tells its user: as it opens, as it goes and as it ends."""

import shlex
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from stevo_plugin.evaluation.job import Job
from stevo_plugin.evaluation.messages import Plan
from stevo_plugin.evaluation.recorder import Ending
from stevo_plugin.runs.failure_modes import failed_videos, ranking
from stevo_plugin.runs.layout import STORE, SUMMARY
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import SCREENING_NOTICE, Run
from stevo_plugin.runs.summary import model_versions
from stevo_plugin.scoring.breakdown import coverage_line, score_table
from stevo_plugin.text import counted, duration_text, one_line, printable, short_path
from stevo_plugin.voting.estimate import days_needed
from stevo_plugin.voting.governor import Governor, Halt
from stevo_plugin.voting.usage import Usage

Say = Callable[[Iterable[str]], None]
Style = Literal["title", "part", "plain", "warning", "error", "strong"]

_MOST_CAUSES = 10
_FIRST_SECONDS = 5
_UNCHANGED_SECONDS = 600
# What an item of the paper's protocol takes when its first votes agree, and when none do.
_CALLS_AN_ITEM = (2, 4)


def header_lines(job: Job) -> list[str]:
    lines = []
    for target in job.targets:
        submission = target.submission
        videos = counted(sum(not case.missing for case in submission.cases), "video")
        camera = f"camera mode {'on' if submission.camera else 'off'} ({submission.camera_reason})"
        sample = f"; a sample of {counted(len(target.sample), 'task')}" if target.sample else ""
        lines.append(printable(f"stevo: {videos} in {_short(submission.folder, job)}; {camera}{sample}"))
    return lines


def opening_lines(plan: Plan, dropped: int, notices: Sequence[str]) -> list[str]:
    criteria_of: dict[str, list[str]] = defaultdict(list)
    for criterion, ensemble in plan.ensembles.items():
        judges = " + ".join(f"{judge['provider']}:{judge['model']}" for judge in ensemble["judges"])
        votes = f"{ensemble['ensemble_mode']} of {ensemble['ensemble_size']}"
        criteria_of[f"{judges}, {SCREENING_NOTICE if ensemble['screening'] else votes}"].append(criterion)
    lines = [f"{', '.join(criteria)}: {judges}" for judges, criteria in criteria_of.items()]
    lines += [f"dropped {dropped} earlier results, whose video, task or settings have changed"] * bool(
        dropped
    )
    return [printable(f"stevo: {line}") for line in (*lines, *notices)]


def estimate_lines(job: Job, estimate: Iterable[str]) -> list[str]:
    notices = [f"Notice: {notice}" for target in job.targets for notice in target.submission.notices]
    return [printable(line) for line in (*notices, *estimate)]


def quota_line(halt: Halt, ending: Ending) -> str:
    """How long the rest would take, where a daily quota has stopped the run."""
    left = sum(result.error == halt.reason for result in ending.results.values())
    if not halt.daily_calls or not left:
        return ""
    days = days_needed(_CALLS_AN_ITEM[0] * left, _CALLS_AN_ITEM[1] * left, halt.daily_calls)
    return f"At {halt.daily_calls:,} calls a day, the {counted(left, 'item')} left would take {days}. "


def pending_line(job: Job, ending: Ending) -> str:
    """What waits for batch jobs, and how to collect or cancel them."""
    items, store = counted(ending.pending, "item"), job.settings.store
    if not ending.jobs:
        return f"Pending: {items}, and no batch job is out. Run the same command again to carry on."
    usual = store == job.settings.started_in / "runs" / STORE
    where = "" if usual else f" --cache-dir={shlex.quote(_short(store, job))}"
    return printable(
        f"Pending: {f'{items} in ' if ending.pending else ''}{ending.jobs}. To collect, run the same command "
        f"again. To cancel: stevo jobs --cancel{where}"
    )


def ending_lines(job: Job, ending: Ending) -> Iterator[tuple[Style, str]]:
    for run in ending.runs:
        yield "title", printable(f"STEVO-Bench{' screening' if run.screening else ''}: {run.name}")
        yield from (("plain", line) for line in score_table(run))
        if run.screening:
            yield "warning", SCREENING_NOTICE
        yield "plain", coverage_line(run)
        yield from (("plain", line) for line in _diagnosis_lines(run, asked=job.settings.diagnose))
    if ending.gate:
        yield "part", "gate"
        yield from (("plain", line) for line in ending.gate.lines())
        yield "part", ""
    else:  # a gate has said them
        notices = dict.fromkeys(notice for run in ending.runs for notice in run.notices)
        yield from (("warning", printable(f"Notice: {notice}")) for notice in notices)
    yield from (("warning", printable(f"Warning: {warning}")) for warning in _warnings(ending))
    yield from (("warning", printable(f"Warning: {warning}")) for warning in ending.batch_warnings)
    if job.settings.wait is not None and any(result.warning for result in ending.results.values()):
        yield (
            "warning",
            "A run with --stevo-wait keeps a batch job's votes in doubt until `stevo jobs --retry`.",
        )
    if ending.halted:
        yield "error", printable(f"Stopped early: {ending.halted}")
    if ending.unfinished:
        yield "error", printable(f"Incomplete: {ending.unfinished}")
    if ending.pending or ending.jobs:
        yield "warning", pending_line(job, ending)
    yield "plain", f"This run: {ending.usage}."
    if ending.jobs:
        yield (
            "plain",
            "The batch jobs that are out will be billed too, and are counted when they are collected.",
        )
    for run in ending.runs:
        yield "strong", printable(f"Results: {_short(run.folder / SUMMARY, job)}")
        folder = shlex.quote(_short(run.folder, job))
        yield "plain", printable(f"To see the videos and the reasons: stevo report {folder}")


def error_lines(ending: Ending) -> Iterator[tuple[Style, str]]:
    """The errors, by cause."""
    by_reason: dict[str, list[str]] = defaultdict(list)
    for item_id, result in ending.results.items():
        if result.error:
            by_reason[result.error].append(item_id.partition("::")[2])
    if by_reason:
        yield "title", f"{counted(sum(map(len, by_reason.values())), 'error')}, which count as no verdict"
    reasons = sorted(by_reason.items(), key=lambda pair: -len(pair[1]))
    for reason, names in reasons[:_MOST_CAUSES]:
        others = f" and {len(names) - 1} more" if len(names) > 1 else ""
        yield "error", printable(f"{names[0]}{others}: {one_line(reason, 600)}")
    if unshown := reasons[_MOST_CAUSES:]:
        yield "plain", f"{len(unshown)} more causes are under coverage.errors in {SUMMARY}."


def failure_reasons(result: Result) -> str:
    """Why an item failed: each question that it lost, with the votes."""
    lines, report = [], result.report or {}
    for question in result.criterion.questions:
        if result.status_of(question) == "failed":
            name = question.name
            tally = "the reference's verdict" if result.imported else result.tallies[name]
            lines.append(printable(f"{question.failure} ({name}: {tally})"))
            votes = report.get(question.responses_key, [])
            lines += [f"  {str(vote[name]).lower()}: {one_line(vote['notes'], 400)}" for vote in votes]
    if result.modes:
        lines.append(f"  how: {', '.join(result.modes)}")
    return "\n".join(lines + [SCREENING_NOTICE] * ("notice" in report))


def _diagnosis_lines(run: Run, *, asked: bool) -> Iterator[str]:
    found = ranking("state", failed_videos([run], "state"))
    if named := ", ".join(f"{each['title'].lower()} ({each['count']})" for each in found["modes"]):
        yield f"Why state failed: {named}."
    if found["unnamed"] and not (asked or run.screening):
        failed = counted(found["unnamed"], "failed state item")
        yield f"To learn what went wrong in {failed}, add --stevo-diagnose: one more call for each."


def _warnings(ending: Ending) -> Iterator[str]:
    results = ending.results.values()
    for warning, count in Counter(result.warning for result in results if result.warning).items():
        yield f"{counted(count, 'item')}: {warning}"
    if undiagnosed := [result.diagnosis_error for result in results if result.diagnosis_error]:
        lacking = counted(len(undiagnosed), "failed item")
        yield f"{lacking} got no diagnosis, which changes no score: {undiagnosed[0]}"
    for run in ending.runs:
        for criterion, versions in model_versions(run).items():
            if (ensemble := run.active[criterion].settings) and len(versions) > len(ensemble["judges"]):
                yield f"{criterion} mixes votes of several model versions: {', '.join(versions)}."
    if imported := sum(result.imported for result in results):
        yield (
            f"{imported} items keep the verdicts that the reference cast, under its own rubrics and for "
            "videos that it did not fingerprint. --stevo-overwrite judges them afresh."
        )


def _short(path: Path, job: Job) -> str:
    return short_path(path, job.settings.started_in)


class Progress:
    """A line now and then for a long run: items done, time left and cost so far. It suits a CI log too."""

    def __init__(self, governor: Governor) -> None:
        self._governor = governor
        self._stopped = threading.Event()
        self._done = self._called = 0

    def start(self, total: int, say: Say, seconds: float = 30) -> None:
        threading.Thread(target=self._report, args=(total, say, seconds), daemon=True).start()

    def advance(self, *, called: bool) -> None:
        self._done += 1
        self._called += called

    def stop(self) -> None:
        self._stopped.set()

    def _report(self, total: int, say: Say, seconds: float) -> None:
        started, governor = time.monotonic(), self._governor
        pause: float = _FIRST_SECONDS
        said, said_at = "", started
        while not self._stopped.wait(pause):
            pause = seconds
            if note := governor.batch_note:
                if note != said or time.monotonic() - said_at > _UNCHANGED_SECONDS:
                    said, said_at = note, time.monotonic()
                    say([one_line(f"stevo: {note}, after {duration_text(said_at - started)}", 400)])
                continue
            # Items that came out of the store say nothing about the pace.
            seconds_each = (time.monotonic() - started) / self._called if self._called else None
            paused_for = governor.paused_for()
            say(
                [
                    progress_line(
                        self._done, total, seconds_each, governor.total(), paused_for, governor.throttled_for
                    )
                ]
            )


def progress_line(
    done: int, total: int, seconds_each: float | None, usage: Usage, paused_for: float, cause: str = ""
) -> str:
    left = (
        "time left not yet known"
        if seconds_each is None
        else f"about {duration_text(seconds_each * (total - done))} left"
    )
    paused = f"; rate-limited, waiting {duration_text(paused_for)}" if paused_for >= 1 else ""
    paused += f" ({one_line(cause, 200)})" if paused and cause else ""
    spent = f"{usage.calls_text}, {usage.cost_text} so far"
    return f"stevo: {done:,} of {total:,} items done, {left}, {spent}{paused}"
