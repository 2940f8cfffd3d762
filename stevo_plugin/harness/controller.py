"""The side that keeps the run folder: the xdist controller, or the one process of a plain run."""

from contextlib import suppress
from typing import Any

import pytest

from stevo_plugin.errors import ExitCode, StevoError
from stevo_plugin.gate.spec import GateSpec
from stevo_plugin.harness.job import Job
from stevo_plugin.harness.ledger import Closing, Ledger
from stevo_plugin.harness.progress import Progress
from stevo_plugin.harness.publishing import publish, run_digest
from stevo_plugin.harness.switchboard import Switchboard
from stevo_plugin.harness.terminal import Terminal, failure_message
from stevo_plugin.harness.usage_errors import as_usage_errors
from stevo_plugin.runs.recording import Outcome
from stevo_plugin.text import one_line
from stevo_plugin.voting.governor import STOPPED, Governor
from stevo_plugin.voting.limits import Budget, Pace
from stevo_plugin.voting.media import Media

_WORKERS_CLOSING_SECONDS = 25


class Controller:
    """`begin` opens the run folders once every worker is ready. Outcomes arrive on test reports. At the
    session's end, however it comes, the workers are stopped, the summary is written and the exit code is set.
    """

    def __init__(self, config: pytest.Config, job: Job, media: Media, gate: GateSpec | None) -> None:
        options = job.options
        self._config, self._job = config, job
        budget = None if options.budget is None else Budget(options.budget)
        self._governor = Governor(Pace(options.concurrency, options.rpm), budget)
        self.ledger = Ledger(job, media, gate)
        self.switchboard = Switchboard(self.ledger, self._governor)
        self.terminal = Terminal(config, job)
        self._progress = Progress(config, self._governor)
        self._closing: Closing | None = None
        self._failures = 0

    def pytest_report_header(self) -> list[str]:
        return self.terminal.header()

    def begin(self) -> None:
        plan = self.ledger.plan
        if plan is None or not plan.items:
            return
        with as_usage_errors():
            dropped = self.ledger.open()
        self.terminal.announce(plan, dropped)
        self._progress.start(len(plan.items))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if payload := vars(report).pop("stevo", None):
            self.ledger.enter(report.nodeid, Outcome.from_json(payload["outcome"]))
        if report.failed and report.when != "call":
            self.ledger.enter_error(report.nodeid, one_line(failure_message(report), 500))
        if report.when == "setup":
            self._progress.advance(called=bool(payload and payload["called"]))
        if report.when == "teardown":
            self.ledger.finished.add(report.nodeid)
        self._failures += report.failed and not hasattr(report, "wasxfail")
        if report.failed and self._failures == self._config.option.maxfail:
            if self._config.pluginmanager.has_plugin("dsession"):
                self.switchboard.stop_workers()
            else:
                self._governor.halt(STOPPED)

    @pytest.hookimpl(tryfirst=True)
    def pytest_keyboard_interrupt(self) -> None:
        self._governor.halt(STOPPED)

    def finish(self, session: pytest.Session) -> None:
        self._progress.stop()
        if not self.ledger.opened:
            self.switchboard.stop_workers()
            return
        halted = self._governor.halted
        self.switchboard.stop_workers()
        with suppress(KeyboardInterrupt):
            self.switchboard.wait_for_workers(_WORKERS_CLOSING_SECONDS)
        try:
            closing = self.ledger.close(dict(self._governor.usage), halted=bool(halted))
        except (StevoError, OSError) as error:
            closing = Closing(unfinished=f"the summary was not written, but the votes are kept. {error}")
        self._closing = closing
        stopped_by_maxfail = session.shouldfail and self._config.option.maxfail
        if session.exitstatus in (ExitCode.OK, ExitCode.FAILED) and not stopped_by_maxfail:
            failed = session.exitstatus == ExitCode.FAILED and not self._job.options.allow_failures
            session.exitstatus = int(closing.exit_code(items_failed=failed))
        notes = publish(self._config, closing)
        self.terminal.conclude(closing, self._governor.total(), None if halted == STOPPED else halted, notes)

    @pytest.hookimpl(optionalhook=True)
    def pytest_json_modifyreport(self, json_report: dict[str, Any]) -> None:
        if self._closing and self._closing.runs:
            first, *others = map(run_digest, self._closing.runs)
            json_report["stevo"] = first | ({"other_seeds": others} if others else {})
