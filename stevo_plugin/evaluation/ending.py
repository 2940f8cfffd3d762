"""How a session ended: its runs, its findings and its exit code."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from stevo_plugin.errors import ExitCode
from stevo_plugin.evaluation.settings import Settings
from stevo_plugin.reporting import session_ending
from stevo_plugin.reporting.session_items import StyledLine
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import Run
from stevo_plugin.runs.session_findings import (
    BatchesPending,
    CallsHalted,
    DoubtedVotes,
    DoubtsStay,
    EndingFinding,
    ImportedKept,
    ItemsUnreported,
    MixedVersions,
    SummaryNotWritten,
    Undiagnosed,
)
from stevo_plugin.runs.summary import model_versions
from stevo_plugin.scoring.coverage import warnings_of
from stevo_plugin.voting.usage import Usage

if TYPE_CHECKING:
    from stevo_plugin.reporting.gate import GateReport

_Finding = TypeVar("_Finding")


@dataclass
class Ending:
    runs: list[Run] = field(default_factory=list)
    results: dict[str, Result] = field(default_factory=dict)
    """By item id, for this session's items."""
    findings: list[EndingFinding] = field(default_factory=list)
    gate: "GateReport | None" = None
    usage: Usage = field(default_factory=Usage)
    estimate: list[str] = field(default_factory=list)
    refused: bool = False
    """A worker met a fault of the set-up that no check could find before the start."""

    def finding(self, kind: type[_Finding]) -> _Finding | None:
        return next((each for each in self.findings if isinstance(each, kind)), None)

    @property
    def pending(self) -> int:
        return sum(result.status == "pending" for result in self.results.values())

    @property
    def halted(self) -> str | None:
        """Why no more calls were made, unless the user stopped the run."""
        found = self.finding(CallsHalted)
        return session_ending.ending_text(found) if found else None

    @property
    def unfinished(self) -> str | None:
        """Why some selected items have no result."""
        found = self.finding(SummaryNotWritten) or self.finding(ItemsUnreported)
        return session_ending.ending_text(found) if found else None

    def exit_code(self, *, allow_failures: bool) -> ExitCode:
        if self.refused:
            return ExitCode.USAGE
        statuses = {result.status for result in self.results.values()}
        if self.unfinished or "pending" in statuses:
            return ExitCode.INCOMPLETE
        if self.gate:
            return self.gate.exit_code
        if "error" in statuses:
            return ExitCode.INCOMPLETE
        if "failed" in statuses and not allow_failures:
            return ExitCode.FAILED
        return ExitCode.OK

    def lines(self, settings: Settings) -> Iterator[StyledLine]:
        pending = self.finding(BatchesPending)
        yield from session_ending.score_lines(self.runs, diagnosed=settings.diagnose)
        yield from session_ending.gate_or_notice_lines(self.runs, self.gate)
        yield from map(session_ending.finding_line, self.findings)
        yield from session_ending.cost_lines(self.usage, jobs_out=bool(pending and pending.jobs))
        yield from session_ending.results_lines(self.runs, settings.started_in)


def findings_in_results(ending: Ending, settings: Settings) -> Iterator[EndingFinding]:
    results = ending.results.values()
    warnings = Counter(result.warning for result in results if result.warning)
    doubted_tasks: dict[str, list[str]] = defaultdict(list)
    for run in ending.runs:
        for problem in warnings_of(run):
            doubted_tasks[problem["reason"]].append(problem["task_id"])
    for warning, count in warnings.items():
        yield DoubtedVotes(count, warning, tuple(dict.fromkeys(doubted_tasks[warning])))
    if warnings and settings.wait is not None:
        yield DoubtsStay()
    if errors := [result.diagnosis_error for result in results if result.diagnosis_error]:
        yield Undiagnosed(len(errors), errors[0])
    for run in ending.runs:
        for criterion, versions in model_versions(run).items():
            ensemble = run.active[criterion].settings
            if ensemble and len(versions) > len(ensemble["judges"]):
                yield MixedVersions(criterion, tuple(versions))
    if imported := sum(result.imported for result in results):
        yield ImportedKept(imported)
