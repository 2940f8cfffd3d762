"""The side that keeps the session: the xdist controller, or the one process of a plain run."""

import traceback
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import pytest

from stevo_plugin.errors import ExitCode
from stevo_plugin.evaluation.ending import Ending
from stevo_plugin.evaluation.item_results import result_from_json
from stevo_plugin.evaluation.job import ItemKey, Job
from stevo_plugin.evaluation.session import Session, header_lines
from stevo_plugin.harness import ci_reports
from stevo_plugin.harness.terminal import Terminal, failure_message
from stevo_plugin.harness.worker import as_usage_errors
from stevo_plugin.text import one_line


class Controller:
    """`begin` opens the run folders once every worker is ready, and results arrive on test reports.

    However pytest's session ends, `finish` closes ours, sets the exit code and hands the figures to CI.
    """

    def __init__(self, config: pytest.Config, job: Job, session: Session) -> None:
        self._config, self._job, self.session = config, job, session
        self.terminal = Terminal(config, job)
        self._ending: Ending | None = None
        self._failures = 0

    @cached_property
    def keys(self) -> dict[str, ItemKey]:
        """By item id. Known once a plan is."""
        plan = self.session.recorder.plan
        return {item_id: key for key, item_id in plan.items.items()} if plan else {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        """Before xdist starts its workers."""
        if not self._config.option.collectonly:
            self._config.add_cleanup(self.session.end_turn)  # also if the session is never finished
            with as_usage_errors(self._job.settings.spelling):
                self.session.wait_for_turn(self.terminal.say)

    def pytest_report_header(self) -> list[str]:
        return header_lines(self._job)

    def begin(self) -> None:
        with as_usage_errors(self._job.settings.spelling):
            self.terminal.say(self.session.begin())
        self.terminal.show_progress(self.session.progress, len(self.keys))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        carried = vars(report).pop("stevo", None)
        if key := self.keys.get(report.nodeid):
            self._enter(key, report, carried)
        if report.failed and not hasattr(report, "wasxfail"):
            self._count_failure()

    def _enter(self, key: ItemKey, report: pytest.TestReport, carried: dict[str, Any] | None) -> None:
        recorder = self.session.recorder
        if carried:
            criterion = self._job.settings.criterion(key.criterion)
            recorder.enter(key, result_from_json(criterion, carried["result"]))
        if report.failed and report.when != "call":
            recorder.enter_error(key, one_line(failure_message(report), 500))
        if report.when == "teardown":
            recorder.reported.add(key)
        elif report.when == "call" or not report.passed:
            self.session.progress.advance(called=carried is not None and carried["called"])

    def _count_failure(self) -> None:
        self._failures += 1
        if self._failures != self._config.option.maxfail:
            return
        if self._config.pluginmanager.has_plugin("dsession"):
            self.session.stop_workers()
        else:
            self.session.stop_calls()

    @pytest.hookimpl(tryfirst=True)
    def pytest_keyboard_interrupt(self) -> None:
        self.session.stop_calls()

    def finish(self, session: pytest.Session) -> Generator[None]:
        """Wraps `pytest_sessionfinish`, from which an exception would exit 1 and so read as a failed gate."""
        with self._crash_as_exit_code(session):
            self._close(session)
        with self._crash_as_exit_code(session):
            yield

    @contextmanager
    def _crash_as_exit_code(self, session: pytest.Session) -> Iterator[None]:
        try:
            yield
        except pytest.exit.Exception:
            raise
        except pytest.UsageError as error:
            self.terminal.say([f"ERROR: {error}"], red=True)
            session.exitstatus = int(ExitCode.USAGE)
        except Exception:
            traceback.print_exc()
            session.exitstatus = int(ExitCode.CRASHED)

    @pytest.hookimpl(optionalhook=True)
    def pytest_json_modifyreport(self, json_report: dict[str, Any]) -> None:
        if self._ending and self._ending.runs:
            json_report["stevo"] = ci_reports.json_report_block(self._ending.runs)

    def _close(self, session: pytest.Session) -> None:
        if (ending := self.session.close()) is None:
            return
        self._ending = ending
        stopped_by_maxfail = session.shouldfail and self._config.option.maxfail
        if session.exitstatus in (ExitCode.OK, ExitCode.FAILED) and not stopped_by_maxfail:
            # pytest's own code says whether an item failed, since it knows of xfail marks.
            allowed = self._job.settings.allow_failures or session.exitstatus == ExitCode.OK
            session.exitstatus = int(ending.exit_code(allow_failures=allowed))
        self.terminal.conclude(ending, ci_reports.write_step_summary(ending))
        ci_reports.add_suite_properties(self._config, ending)
        if self._job.settings.gated:
            ci_reports.add_gate_case(self._config, ending)
