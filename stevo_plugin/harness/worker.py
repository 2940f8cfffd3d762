"""The side that collects and runs items: each xdist worker, or the one process of a plain run."""

import json
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pytest

from stevo_plugin.errors import StevoError, failure_text
from stevo_plugin.evaluation.evaluator import Evaluator
from stevo_plugin.evaluation.item_results import result_as_json
from stevo_plugin.evaluation.job import TESTS_FILE, ItemKey, Job
from stevo_plugin.harness._compat import is_set_by_user, spare_traceback, will_run
from stevo_plugin.harness.collection import key_of
from stevo_plugin.harness.fixtures import resolve_ensemble
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.reporting.session_items import failure_reasons
from stevo_plugin.runs.result import Result
from stevo_plugin.spelling import Spelling
from stevo_plugin.text import printable
from stevo_plugin.voting import Ensemble


@contextmanager
def as_usage_errors(spelling: Spelling) -> Iterator[None]:
    """A set-up error becomes one message, with no traceback, and exit 4."""
    try:
        yield
    except StevoError as error:
        raise pytest.UsageError(spelling.of(str(error))) from None


@dataclass(frozen=True)
class BenchmarkItem:
    """One video under one criterion, as a test function gets it. Pass it to `Ensemble.verdict`."""

    _ensemble: Ensemble
    _result: Result

    def judged_by(self, ensemble: Ensemble) -> Result:
        if ensemble is not self._ensemble:
            raise LookupError(f"Only {self._result.criterion.name}_ensemble has voted on this item.")
        return self._result


class Worker:
    """`prepare` sends the plan. The judging then runs ahead of the items, and each waits for its own result.

    The result goes to the controller on the item's report, once the test function has agreed with it.
    """

    def __init__(self, job: Job, evaluator: Evaluator) -> None:
        self._job, self.evaluator = job, evaluator
        self._keys: dict[str, ItemKey] = {}
        """By id, of the items that will run."""
        self._started = False
        self._running = ""
        self._result: Result | None = None
        """Of the item that is running."""

    def prepare(self, session: pytest.Session) -> None:
        selected = {item: key for item in session.items if (key := key_of(item))}
        running = {item: key for item, key in selected.items() if will_run(item)}
        self._keys = {item.nodeid: key for item, key in running.items()}
        first_items = {key.criterion: item for item, key in reversed(running.items())}
        with as_usage_errors(self._job.settings.spelling):
            criteria = [name for name in self._job.settings.criteria if name in first_items]
            self.evaluator.prepare(
                {key: item.nodeid for item, key in selected.items()},
                {name: resolve_ensemble(first_items[name], name) for name in criteria},
                skipped={*selected.values()} - {*running.values()},
            )

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_runtest_protocol")
    def pytest_runtest_protocol_wait(self, item: pytest.Item) -> Generator[None, object, object]:
        """Waits before the item starts, and outside any time limit that a project sets on its own tests."""
        if key := self._keys.get(item.nodeid):
            if not self._started:
                self._started = True
                self.evaluator.start()
            self.evaluator.wait_for(key)
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        """An item that a stop cut off is not reported at all."""
        if item.nodeid in self._keys and self.evaluator.stopped:
            item.session.shouldstop = item.session.shouldstop or "the run was stopped"
            return True
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._running, self._result = nodeid, None

    @pytest.fixture
    def stevo_item(self) -> BenchmarkItem:
        """Internal: the item under test. With no verdict it is an error or is skipped, and never fails."""
        key = self._keys[self._running]
        self._result = result = self.evaluator.result(key)
        if result is None:
            pytest.skip("the outputs folder has no video for this task")
        if result.error:
            pytest.fail(printable(result.error), pytrace=False)
        if result.pending:
            pytest.skip("pending: its votes wait for a batch job")
        if result.warning:
            pytest.fail(printable(result.warning), pytrace=False)
        return BenchmarkItem(self.evaluator.ensembles[key.criterion], result)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, object, object]:
        """Holds the test function to the result's status, so that pytest and the summary cannot disagree."""
        if (result := self._result) is None:
            return (yield)
        status, fault = result.status, None
        try:
            yield
            if status != "passed":
                fault = f"it passes, and the verdict is {status!r}."
        except AssertionError:
            if status == "passed":
                fault = "it fails, and the verdict is 'passed'."
        except Exception as error:
            fault = failure_text(error)
        if fault:
            self._result = result.with_error(f"{pyfuncitem.originalname} in {TESTS_FILE} is wrong: {fault}")
            pytest.fail(printable(self._result.error or ""), pytrace=False)
        if status == "failed":
            pytest.fail(failure_reasons(result), pytrace=False)
        if status == "abstained":
            unanswered = [name for name in result.criterion.verdict_names if result[name] is None]
            pytest.skip(f"this judge cannot answer {' or '.join(unanswered)}")
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        if call.excinfo and getattr(call.excinfo.value, "pytrace", True) is False:
            spare_traceback(item)
        key, result = key_of(item), self._result
        if key and call.when == "setup" and _junit_takes_properties(item.config):
            item.user_properties += [
                (name, value if isinstance(value, str) else json.dumps(value))
                for name, value in self._properties(key).items()
            ]
        report = yield
        if key is None or result is None:
            return report
        if call.when == "call" and report.failed:
            self._classify_failure(report, result)
        if call.when == "call" or (call.when == "setup" and not report.passed):
            called = self.evaluator.is_called_for(key)
            vars(report)["stevo"] = {"result": result_as_json(result), "called": called}
        return report

    def _classify_failure(self, report: pytest.TestReport, result: Result) -> None:
        settings = self._job.settings
        if result.status != "failed":
            report.when = "setup"  # an error, since the video has not failed anything
        elif settings.gated and settings.allow_failures:
            report.outcome = "skipped"
            report.wasxfail = failure_reasons(result).partition("\n")[0]

    @pytest.hookimpl(optionalhook=True)
    def pytest_json_runtest_metadata(self, item: pytest.Item, call: pytest.CallInfo[None]) -> dict[str, Any]:
        return self._properties(key) if (key := key_of(item)) and call.when == "setup" else {}

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self, nextitem: pytest.Item | None) -> Generator[None]:
        if nextitem is None:  # the session's fixtures go now, and a judge may rely on one of them
            self.evaluator.stop_judging()
        return (yield)

    def _properties(self, key: ItemKey) -> dict[str, Any]:
        """For the JSON report and JUnit. Primitives only: anything else kills an xdist worker."""
        task = self._job.case(key).task
        result = self._result or Result(self._job.settings.criterion(key.criterion))
        properties = {
            "task": key.task_id,
            "scene": self._job.case(key).scene,
            "level": task.level if task else None,
            "category": task.category if task else None,
            "criterion": key.criterion,
            "verdict": {"passed": True, "failed": False}.get(result.status),
            "answers": dict(result.verdicts),
            "tally": {name: vars(tally).copy() for name, tally in result.tallies.items()},
        }
        if result.report and "notice" in result.report:
            properties["notice"] = SCREENING_NOTICE
        return properties


def _junit_takes_properties(config: pytest.Config) -> bool:
    """The xunit2 schema has none on a test case, and a reader that asks for it may refuse the file."""
    if not config.getoption("xmlpath", None):
        return False
    return config.getini("junit_family") != "xunit2" or not is_set_by_user(config, "junit_family")
