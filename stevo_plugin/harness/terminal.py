"""What a run prints: its header, and an ending that can be read at a glance however many items failed."""

import shlex
from collections import defaultdict
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path

import pytest

from stevo_plugin.harness.job import Job
from stevo_plugin.harness.ledger import Closing
from stevo_plugin.harness.plan import Plan
from stevo_plugin.runs.layout import SUMMARY
from stevo_plugin.runs.run import SCREENING_NOTICE
from stevo_plugin.runs.summary import model_versions
from stevo_plugin.scoring.breakdown import coverage_line, score_table
from stevo_plugin.text import counted, one_line, printable
from stevo_plugin.voting.usage import Usage

_MOST_IN_FULL = 10
_EXAMPLES = 5


class Terminal:
    def __init__(self, config: pytest.Config, job: Job) -> None:
        self._config, self._job = config, job
        self._ending: tuple[Closing, Usage, str | None, Sequence[str]] | None = None
        self._condensed = False

    @property
    def _reporter(self) -> pytest.TerminalReporter | None:
        reporter: pytest.TerminalReporter | None = self._config.pluginmanager.get_plugin("terminalreporter")
        return reporter

    def header(self) -> list[str]:
        lines = []
        for account in self._job.accounts:
            submission = account.submission
            videos = sum(not case.missing for case in submission.cases)
            camera = f"camera mode {'on' if submission.camera else 'off'} ({submission.camera_reason})"
            lines.append(f"stevo: {counted(videos, 'video')} in {self._short(submission.folder)}; {camera}")
        return [printable(line) for line in lines]

    def announce(self, plan: Plan, dropped: int) -> None:
        criteria_of: dict[str, list[str]] = defaultdict(list)
        for criterion, settings in plan.settings.items():
            judges = " + ".join(f"{judge['provider']}:{judge['model']}" for judge in settings["judges"])
            votes = f"{settings['ensemble_mode']} of {settings['ensemble_size']}"
            criteria_of[f"{judges}, {SCREENING_NOTICE if settings['screening'] else votes}"].append(criterion)
        self.say(f"stevo: {', '.join(criteria)}: {judges}" for judges, criteria in criteria_of.items())
        if dropped:
            self.say(
                [f"stevo: dropped {dropped} earlier results, whose video, task or settings have changed"]
            )

    def say(self, lines: Iterable[str], **markup: bool) -> None:
        if reporter := self._reporter:
            for line in lines:
                reporter.write_line(printable(line), **markup)

    def say_notices(self) -> None:
        notices = (notice for account in self._job.accounts for notice in account.submission.notices)
        self.say((f"Notice: {notice}" for notice in notices), yellow=True)

    def conclude(self, closing: Closing, usage: Usage, halted: str | None, notes: Sequence[str]) -> None:
        """Many failures are shown as a digest, unless the user asked for detail with -v, -r or --tb."""
        self._ending = closing, usage, halted, notes
        reporter, option = self._reporter, self._config.option
        if reporter is None or option.verbose > 0 or option.tbstyle != "auto" or option.reportchars != "fE":
            return
        if len(reporter.stats.get("failed", [])) + len(reporter.stats.get("error", [])) > _MOST_IN_FULL:
            self._condensed, option.tbstyle, reporter.reportchars = True, "no", ""

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        result = yield
        if self._ending:
            self._end(terminalreporter, *self._ending)
        return result

    def _end(
        self,
        reporter: pytest.TerminalReporter,
        closing: Closing,
        usage: Usage,
        halted: str | None,
        notes: Sequence[str],
    ) -> None:
        if self._condensed:
            self._digest(reporter, closing)
        for run in closing.runs:
            reporter.write_sep(
                "=", printable(f"STEVO-Bench{' screening' if run.screening else ''}: {run.name}")
            )
            for line in score_table(run):
                reporter.write_line(line)
            self.say([SCREENING_NOTICE] * run.screening, yellow=True)
            self.say([coverage_line(run)])
        if closing.gate:
            reporter.write_sep("-", "gate")
            for line in closing.gate.lines():
                reporter.write_line(line)
            reporter.write_sep("-")
        self.say_notices()
        self.say((f"Warning: {warning}" for warning in [*_warnings(closing), *notes]), yellow=True)
        self.say([f"Stopped early: {halted}"] * bool(halted), red=True, bold=True)
        self.say([f"Incomplete: {closing.unfinished}"] * bool(closing.unfinished), red=True, bold=True)
        self.say([f"This call: {usage}."])
        for run in closing.runs:
            self.say([f"Results: {self._short(run.folder / SUMMARY)}"], bold=True)
            self.say(
                [f"To see the videos and the reasons: stevo report {shlex.quote(self._short(run.folder))}"]
            )

    def _digest(self, reporter: pytest.TerminalReporter, closing: Closing) -> None:
        failed = reporter.stats.get("failed", [])
        if failed:
            reporter.write_sep("=", f"{len(failed)} failed: the first few (-v or --tb=short shows all)")
            for report in failed[:_EXAMPLES]:
                headline = failure_message(report).removeprefix("Failed: ").partition("\n")[0]
                self.say([one_line(f"{_name(report.nodeid)}: {headline}", 160)])
        by_reason: dict[str, list[str]] = defaultdict(list)
        for nodeid, result in closing.results.items():
            if result.error:
                by_reason[result.error].append(_name(nodeid))
        if by_reason:
            reporter.write_sep("=", f"{sum(map(len, by_reason.values()))} errors, which count as no verdict")
        reasons = sorted(by_reason.items(), key=lambda pair: -len(pair[1]))
        for reason, names in reasons[:_MOST_IN_FULL]:
            others = f" and {len(names) - 1} more" if len(names) > 1 else ""
            self.say([f"{names[0]}{others}: {one_line(reason, 600)}"], red=True)
        if unshown := reasons[_MOST_IN_FULL:]:
            self.say([f"{len(unshown)} more causes are under coverage.errors in {SUMMARY}."])

    def _short(self, path: Path) -> str:
        here = self._job.options.started_in
        return str(path.relative_to(here) if path.is_relative_to(here) else path)


def failure_message(report: pytest.TestReport) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message if crash else report.longrepr)


def _name(nodeid: str) -> str:
    return nodeid.partition("::")[2]


def _warnings(closing: Closing) -> list[str]:
    results = closing.results.values()
    warnings = [result.warning for result in results if result.warning]
    lines = [f"{counted(warnings.count(warning), 'item')}: {warning}" for warning in dict.fromkeys(warnings)]
    for run in closing.runs:
        for criterion, versions in model_versions(run).items():
            if len(versions) > len((run.active[criterion].settings or {}).get("judges", ())):
                lines.append(f"{criterion} mixes votes of several model versions: {', '.join(versions)}.")
    if imported := sum(result.imported for result in results):
        lines.append(
            f"{imported} items keep the verdicts that the reference cast, under its own rubrics and for "
            "videos that it did not fingerprint. --stevo-overwrite judges them afresh."
        )
    return lines
