"""The three ways a process takes part: alone, as xdist's controller, or as one of its workers."""

import atexit
import gc
import pickle
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import pytest

from stevo_plugin.benchmark.task import scene_of
from stevo_plugin.harness.controller import Controller
from stevo_plugin.harness.job import Job
from stevo_plugin.harness.scheduler import SceneScheduling
from stevo_plugin.harness.worker import Worker
from stevo_plugin.voting.governor import Message, Send
from stevo_plugin.voting.media import Media

if TYPE_CHECKING:
    import execnet
    from xdist.workermanage import WorkerController


class Alone:
    """One process is both the controller and the only worker."""

    def __init__(self, job: Job, media: Media, controller: Controller) -> None:
        self._job, self._controller = job, controller
        self.worker = Worker(job, media, self._connect)

    def _connect(self, deliver: Callable[[Message | None], None]) -> Send:
        self._deliver = deliver
        return self._controller.switchboard.connect(deliver)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if session.config.option.collectonly or session.testsfailed or not session.items:
            return None
        bench = self.worker.prepare(session)
        if self._job.options.estimate:
            self._controller.terminal.say_notices()
            self._controller.terminal.say(bench.estimate().lines())
            return True
        self._controller.begin()
        _spare_garbage_collection(session.config)
        self._deliver(("assign", [item.nodeid for item in session.items], self._job.options.concurrency))
        return None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        self.worker.close()
        self._controller.finish(session)
        _spare_garbage_collection(session.config)
        return (yield)


class Distributing:
    """xdist's controller. Each worker gets the job and a line of its own, over xdist's connection to it."""

    def __init__(self, job: Job, controller: Controller) -> None:
        self._job, self._controller = job, controller
        self._channels: dict[WorkerController, execnet.Channel] = {}

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: "WorkerController") -> None:
        _serialize_writes(node.gateway)
        self._channels[node] = channel = node.gateway.newchannel()
        channel.setcallback(self._controller.switchboard.connect(channel.send), endmarker=None)
        node.workerinput["stevo"] = {"job": pickle.dumps(self._job), "channel": channel}

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_xdist_make_scheduler(self) -> SceneScheduling:
        workers = len(self._channels)
        # More than an even share, so that a worker can use the calls that another is not ready for.
        calls_to_fill = self._job.options.concurrency * min(1.0, 1.5 / workers)

        def announce(node: "WorkerController", share: list[str]) -> None:
            with suppress(OSError):
                self._channels[node].send(("assign", share, calls_to_fill))

        return SceneScheduling(workers, self._begin, announce)

    def _begin(self) -> dict[str, str]:
        self._controller.begin()
        plan = self._controller.ledger.plan
        return {nodeid: scene_of(address.task_id) for nodeid, address in plan.items.items()} if plan else {}

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        report.when = "setup"  # an error, since the video has not failed anything
        self._controller.ledger.enter_lost(crashitem)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        self._controller.finish(session)
        return (yield)


class Distributed:
    """One of xdist's workers. Its plan is settled before xdist hears that it has collected."""

    def __init__(self, job: Job, media: Media, channel: "execnet.Channel") -> None:
        self._channel = channel
        self._selected = False
        _serialize_writes(channel.gateway)
        self.worker = Worker(job, media, self._connect)

    def _connect(self, deliver: Callable[[Message | None], None]) -> Send:
        def send(message: Message) -> None:
            with suppress(OSError):  # the controller is gone, which `deliver` is told
                self._channel.send(message)

        self._channel.setcallback(deliver, endmarker=None)
        return send

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self) -> Generator[None]:
        result = yield
        self._selected = True  # pytest finishes collection even after a bad -k
        return result

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if self._selected and not session.testsfailed:
            self.worker.prepare(session)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        self.worker.close()
        return (yield)


def _spare_garbage_collection(config: pytest.Config) -> None:
    """What exists now lasts to the end, and searching it for garbage is a fifth of a repeated run."""
    gc.freeze()
    config.add_cleanup(gc.unfreeze)  # for a program that goes on after pytest.main()
    atexit.register(gc.freeze)


def _serialize_writes(gateway: Any) -> None:
    """execnet does not lock its socket, and look-ahead's messages come from other threads than xdist's."""
    lock, send = threading.RLock(), gateway._send

    def locked_send(*arguments: Any, **keywords: Any) -> None:
        with lock:
            send(*arguments, **keywords)

    gateway._send = locked_send
