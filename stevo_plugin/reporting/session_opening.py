"""What a session tells its user as it opens and as it goes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import assert_never

from stevo_plugin.benchmark.submission import Submission
from stevo_plugin.reporting.inputs import input_text
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.runs.input_findings import OverwriteResumed
from stevo_plugin.runs.session_findings import OpeningFinding, ResultsDropped, WaitingForTurn
from stevo_plugin.runs.summary_format import EnsembleRecord, judge_names
from stevo_plugin.text import counted, duration_text, one_line, printable, short_path
from stevo_plugin.voting.overwrite import overwrites_folder
from stevo_plugin.voting.usage import Usage


def header_line(submission: Submission, sample: Sequence[str] | None, here: Path) -> str:
    videos = counted(sum(not case.missing for case in submission.cases), "video")
    parts = [
        f"{videos} in {short_path(submission.folder, here)}",
        f"camera mode {'on' if submission.camera else 'off'} ({submission.camera_reason})",
    ]
    if sample:
        parts.append(f"a sample of {counted(len(sample), 'task')}")
    return printable(f"stevo: {'; '.join(parts)}")


def judge_lines(ensembles: Mapping[str, EnsembleRecord]) -> list[str]:
    """One for the criteria that share their judges."""
    criteria_of: dict[str, list[str]] = defaultdict(list)
    for criterion, ensemble in ensembles.items():
        judges = " + ".join(judge_names(ensemble))
        votes = f"{ensemble['ensemble_mode']} of {ensemble['ensemble_size']}"
        criteria_of[f"{judges}, {SCREENING_NOTICE if ensemble['screening'] else votes}"].append(criterion)
    return [printable(f"stevo: {', '.join(criteria)}: {judges}") for judges, criteria in criteria_of.items()]


def opening_line(finding: OpeningFinding, store: Path) -> str:
    match finding:
        case WaitingForTurn(folder):
            text = f"another command is using {folder}, and this one waits for its turn"
        case ResultsDropped(count):
            text = f"dropped {count} earlier results, whose video, task or settings have changed"
        case OverwriteResumed(name):
            folder = overwrites_folder(store) / name
            text = f"{input_text(finding)} To start over, delete {folder} and give --stevo-overwrite."
        case _:
            assert_never(finding)
    return printable(f"stevo: {text}")


def progress_line(
    done: int, total: int, seconds_each: float | None, usage: Usage, paused_for: float, cause: str = ""
) -> str:
    if seconds_each is None:
        left = "time left not yet known"
    else:
        left = f"about {duration_text(seconds_each * (total - done))} left"
    line = f"stevo: {done:,} of {total:,} items done, {left}, {usage.calls_text}, {usage.cost_text} so far"
    if paused_for >= 1:
        line += f"; rate-limited, waiting {duration_text(paused_for)}"
        if cause:
            line += f" ({one_line(cause, 200)})"
    return line


def batch_progress_line(note: str, seconds: float) -> str:
    return one_line(f"stevo: {note}, after {duration_text(seconds)}", 400)
