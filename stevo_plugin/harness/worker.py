"""The side that collects and runs items: each xdist worker, or the one process of a plain run."""

import pickle
import queue
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

import pytest

from stevo_plugin.errors import SetupError
from stevo_plugin.harness.bench import Bench
from stevo_plugin.harness.collection import address_of
from stevo_plugin.harness.job import Address, Job
from stevo_plugin.harness.plan import Plan
from stevo_plugin.harness.properties import item_properties, junit_properties
from stevo_plugin.harness.resolving import resolve_ensemble, will_run
from stevo_plugin.harness.ruling import Ruling
from stevo_plugin.harness.usage_errors import as_usage_errors
from stevo_plugin.runs.recording import Outcome
from stevo_plugin.text import printable
from stevo_plugin.voting.governor import STOPPED, Message, Send
from stevo_plugin.voting.media import Media

Connect = Callable[[Callable[[Message | None], None]], Send]
"""Takes what receives the controller's messages (None when it is gone), and gives what sends to it."""

_GRACE_SECONDS = 3.0


class Worker:
    """Its life: `prepare` sends the plan and gets a briefing; the controller assigns it a share, on which
    look-ahead starts; each item waits for its outcome, which rides on its report; then it closes.
    """

    def __init__(self, job: Job, media: Media, connect: Connect) -> None:
        self._job, self._media = job, media
        self._answers: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._stopped: Future[Any] = Future()
        self._bench: Bench | None = None
        self._addresses: dict[str, Address] = {}
        self._started = False
        self._running = ""
        self._outcome: Outcome | None = None
        """Of the item that is running."""
        self._send = connect(self._receive)

    def prepare(self, session: pytest.Session) -> Bench:
        """Everything that can be found wrong before a call is found here."""
        selected = {item: address for item in session.items if (address := address_of(item))}
        running = {item: address for item, address in selected.items() if will_run(item)}
        self._addresses = {item.nodeid: address for item, address in running.items()}
        first_items = {address.criterion: item for item, address in reversed(running.items())}
        with as_usage_errors():
            ensembles = {
                name: resolve_ensemble(first_items[name], name)
                for name in self._job.options.criteria
                if name in first_items
            }
            self._bench = bench = Bench(self._job, ensembles, list(running.values()), self._media)
            plan = Plan({item.nodeid: address for item, address in selected.items()}, bench.settings())
            self._send(("plan", pickle.dumps(plan)))
            kind, answer = self._answers.get()
            if kind != "briefing":
                raise SetupError(answer)
            bench.brief(pickle.loads(answer))
            if not self._job.options.estimate:
                bench.check_ready()
        return bench

    def _receive(self, message: Message | None) -> None:
        if message is None or message[0] == "stop":
            self._answers.put(("stop", STOPPED))
            if not self._stopped.done():
                self._stopped.set_result(None)
            message = ("halt", STOPPED)
        if message[0] not in ("grant", "halt"):
            self._answers.put(message)
        elif self._bench:
            self._bench.receive(message)

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_runtest_protocol")
    def pytest_runtest_protocol_wait(self, item: pytest.Item) -> Generator[None, object, object]:
        """Waits before the item starts, and outside any time limit that a project sets on its own tests."""
        if self._bench and (address := self._addresses.get(item.nodeid)):
            if not self._started:
                self._started = True
                self._start(self._bench)
            if coming := self._bench.coming(address):
                wait([coming, self._stopped], return_when=FIRST_COMPLETED)
        return (yield)

    def _start(self, bench: Bench) -> None:
        if (assignment := self._answers.get())[0] == "assign":
            _, nodeids, calls_to_fill = assignment
            share = [self._addresses[nodeid] for nodeid in nodeids if nodeid in self._addresses]
            bench.start(share, calls_to_fill, self._send)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        """An item that a stop cut off is not reported at all."""
        if item.nodeid in self._addresses and self._stopped.done():
            item.session.shouldstop = item.session.shouldstop or "the run was stopped"
            return True
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._running, self._outcome = nodeid, None

    @pytest.fixture
    def stevo_ruling(self) -> Ruling:
        """Internal: this item's verdicts. With none, the item is an error or is skipped, and never fails."""
        assert self._bench is not None
        self._outcome = outcome = self._bench.outcome(self._addresses[self._running])
        if outcome is None:
            pytest.skip("the map has no video for this task")
        if outcome.result.error:
            pytest.fail(printable(outcome.result.error), pytrace=False)
        return Ruling(outcome)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        if call.excinfo and getattr(call.excinfo.value, "pytrace", True) is False:
            # No traceback is shown, and sifting one for each failed item is most of a repeated run's time.
            vars(item)["_traceback_filter"] = lambda excinfo: excinfo.traceback[-1:]
        address = address_of(item) if call.when == "setup" else None
        if address and item.config.getoption("xmlpath", None):
            item.user_properties += junit_properties(self._job, address, self._outcome)
        report = yield
        if address and self._outcome and self._bench:
            called = self._bench.coming(address) is not None
            vars(report)["stevo"] = {"outcome": self._outcome.to_json(), "called": called}
        return report

    @pytest.hookimpl(optionalhook=True)
    def pytest_json_runtest_metadata(self, item: pytest.Item, call: pytest.CallInfo[None]) -> dict[str, Any]:
        address = address_of(item)
        if address is None or call.when != "setup":
            return {}
        return item_properties(self._job, address, self._outcome)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self, nextitem: pytest.Item | None) -> Generator[None]:
        if nextitem is None:  # the session's fixtures go now, and a judge may rely on one of them
            self._close_bench()
        return (yield)

    def close(self) -> None:
        self._close_bench()
        self._send(("closed",))

    def _close_bench(self) -> None:
        if self._bench:
            self._bench.close(_GRACE_SECONDS)
