"""The side that keeps the session: the xdist controller, or the one process of a plain run."""

import os
import traceback
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import pytest

from stevo_plugin.errors import ExitCode, StorageError
from stevo_plugin.evaluation.ending import Ending
from stevo_plugin.evaluation.item_results import result_from_json
from stevo_plugin.evaluation.job import ItemKey, Job
from stevo_plugin.evaluation.session import Session, header_lines
from stevo_plugin.harness._compat import add_junit_properties
from stevo_plugin.harness.terminal import Terminal, failure_message
from stevo_plugin.harness.worker import as_usage_errors
from stevo_plugin.recording.summary import summary_of
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.scoring.rates import Scores
from stevo_plugin.text import one_line

_JSON_REPORT_KEYS = (
    *("schema_version", "run_name", "notice", "notices", "complete", "coverage", "sample"),
    *("metrics", "by_category", "by_occlusion", "usage", "gate"),
)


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
        recorder, carried = self.session.recorder, vars(report).pop("stevo", None)
        if key := self.keys.get(report.nodeid):
            if carried:
                recorder.enter(
                    key, result_from_json(self._job.settings.criterion(key.criterion), carried["result"])
                )
            if report.failed and report.when != "call":
                recorder.enter_error(key, one_line(failure_message(report), 500))
            if report.when == "teardown":
                recorder.reported.add(key)
            elif report.when == "call" or not report.passed:
                self.session.progress.advance(called=bool(carried and carried["called"]))
        self._failures += report.failed and not hasattr(report, "wasxfail")
        if report.failed and self._failures == self._config.option.maxfail:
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
            summaries = map(summary_of, self._ending.runs)
            first, *others = ({key: summary[key] for key in _JSON_REPORT_KEYS} for summary in summaries)
            json_report["stevo"] = first | ({"other_seeds": others} if others else {})

    def _close(self, session: pytest.Session) -> None:
        if (ending := self.session.close()) is None:
            return
        self._ending = ending
        stopped_by_maxfail = session.shouldfail and self._config.option.maxfail
        if session.exitstatus in (ExitCode.OK, ExitCode.FAILED) and not stopped_by_maxfail:
            # pytest's own code says whether an item failed, since it knows of xfail marks.
            allowed = self._job.settings.allow_failures or session.exitstatus == ExitCode.OK
            session.exitstatus = int(ending.exit_code(allow_failures=allowed))
        self.terminal.conclude(ending, _write_step_summary(ending))
        if self._config.getoption("xmlpath", None):
            add_junit_properties(self._config, _suite_properties(ending))


def _write_step_summary(ending: Ending) -> list[str]:
    """For GitHub Actions. Returns what the user should be told about it."""
    if ending.runs and os.environ.get("GITHUB_STEP_SUMMARY"):
        from stevo_plugin.reporting.gate_markdown import append_step_summary, markdown_summary

        try:
            append_step_summary(markdown_summary(ending.runs, ending.gate))
        except StorageError as error:
            return [str(error)]
    return []


def _suite_properties(ending: Ending) -> dict[str, object]:
    properties: dict[str, object] = {}
    for run in ending.runs:
        prefix = "stevo" if len(ending.runs) == 1 else f"stevo.{run.name}"
        if run.screening:
            properties[f"{prefix}.notice"] = SCREENING_NOTICE
        for metric, score in Scores([run]).of().items():
            if score.judged:
                properties[f"{prefix}.{metric}"] = score.rate
                properties[f"{prefix}.{metric}.judged"] = score.judged
    if ending.gate:
        properties["stevo.gate"] = ending.gate.to_json()["status"]
    return properties
