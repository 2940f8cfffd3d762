"""The session's lines on pytest's terminal, with an ending that can be read however many items failed."""

from collections.abc import Generator, Iterable, Sequence

import pytest

from stevo_plugin.evaluation.ending import Ending
from stevo_plugin.evaluation.job import Job
from stevo_plugin.evaluation.progress import Progress
from stevo_plugin.harness._compat import hide_short_summary
from stevo_plugin.reporting.session_items import StyledLine, error_lines
from stevo_plugin.text import one_line, printable

_MOST_IN_FULL = 10
_EXAMPLES = 5
_TERMINAL_SECONDS, _LOG_SECONDS = 10, 30
_RULES = {"title": "=", "part": "-"}
_MARKUP = {"warning": {"yellow": True}, "error": {"red": True, "bold": True}, "strong": {"bold": True}}


class Terminal:
    def __init__(self, config: pytest.Config, job: Job) -> None:
        self._config, self._job = config, job
        self._ending: Ending | None = None
        self._notes: Sequence[str] = ()
        self._condensed = False

    @property
    def _reporter(self) -> pytest.TerminalReporter | None:
        reporter: pytest.TerminalReporter | None = self._config.pluginmanager.get_plugin("terminalreporter")
        return reporter

    def say(self, lines: Iterable[str], **markup: bool) -> None:
        if reporter := self._reporter:
            for line in lines:
                reporter.write_line(self._job.settings.spelling.of(line), **markup)

    def show_progress(self, progress: Progress, total: int) -> None:
        def say(lines: Iterable[str]) -> None:
            writer = self._config.get_terminal_writer()
            for line in lines:
                writer.write(("\n" if writer.width_of_current_line else "") + f"{line}\n", flush=True)

        if total and (reporter := self._reporter) and self._config.get_verbosity() > -2:
            progress.start(total, say, _TERMINAL_SECONDS if reporter.isatty() else _LOG_SECONDS)
            self._config.add_cleanup(progress.stop)  # also if the session is never finished

    def conclude(self, ending: Ending, notes: Sequence[str]) -> None:
        """Many failures are shown as a digest, unless the user asked for detail with -v, -r or --tb."""
        self._ending, self._notes = ending, notes
        reporter, option = self._reporter, self._config.option
        if reporter is None or option.verbose > 0 or option.tbstyle != "auto" or option.reportchars != "fE":
            return
        if len(reporter.stats.get("failed", [])) + len(reporter.stats.get("error", [])) > _MOST_IN_FULL:
            self._condensed, option.tbstyle = True, "no"
            hide_short_summary(reporter)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        result = yield
        if self._ending:
            if self._condensed:
                self._write(terminalreporter, _failure_lines(terminalreporter.stats.get("failed", [])))
            # A video can change after its items have reported, and their results are then errors too.
            errors = sum(result.status == "error" for result in self._ending.results.values())
            if self._condensed or errors > len(terminalreporter.stats.get("error", [])):
                self._write(terminalreporter, error_lines(self._ending.results))
            self._write(terminalreporter, self._ending.lines(self._job.settings))
            self.say((printable(f"Warning: {note}") for note in self._notes), yellow=True)
        return result

    def _write(self, reporter: pytest.TerminalReporter, lines: Iterable[StyledLine]) -> None:
        for style, line in lines:
            if style in _RULES:
                reporter.write_sep(_RULES[style], line or None)
            else:
                reporter.write_line(self._job.settings.spelling.of(line), **_MARKUP.get(style, {}))


def _failure_lines(failed: Sequence[pytest.TestReport]) -> Iterable[StyledLine]:
    if failed:
        yield "title", f"{len(failed)} failed: the first few (-v or --tb=short shows all)"
    for report in failed[:_EXAMPLES]:
        headline = failure_message(report).removeprefix("Failed: ").partition("\n")[0]
        yield "plain", one_line(f"{report.nodeid.partition('::')[2]}: {headline}", 160)


def failure_message(report: pytest.TestReport) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message if crash else report.longrepr)
