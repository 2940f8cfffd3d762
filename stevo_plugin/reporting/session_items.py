"""Why items failed, and why others have no verdict."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal

from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.runs.layout import SUMMARY
from stevo_plugin.runs.result import Result
from stevo_plugin.text import counted, one_line, printable

Style = Literal["title", "part", "plain", "warning", "error", "strong"]
StyledLine = tuple[Style, str]

_MOST_CAUSES = 10


def error_lines(results: Mapping[str, Result]) -> Iterator[StyledLine]:
    """The errors, by cause. `results` is by item id."""
    by_reason: dict[str, list[str]] = defaultdict(list)
    for item_id, result in results.items():
        if result.error:
            by_reason[result.error].append(item_id.partition("::")[2])
    if by_reason:
        errors = sum(len(names) for names in by_reason.values())
        yield "title", f"{counted(errors, 'error')}, counted as no verdict"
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
    if "notice" in report:
        lines.append(SCREENING_NOTICE)
    return "\n".join(lines)
