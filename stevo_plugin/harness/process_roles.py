"""The three ways in which a process takes part: alone, as xdist's controller, or as one of its workers."""

import atexit
import gc
import os
import pickle
from collections.abc import Generator
from contextlib import suppress
from typing import TYPE_CHECKING

import pytest

from stevo_plugin.evaluation.api_result import estimate_lines
from stevo_plugin.evaluation.evaluator import Evaluator
from stevo_plugin.evaluation.job import Job
from stevo_plugin.evaluation.messages import Closed
from stevo_plugin.harness._compat import serialize_writes
from stevo_plugin.harness.controller import Controller
from stevo_plugin.harness.scheduler import SceneScheduling
from stevo_plugin.harness.worker import Worker, as_usage_errors
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.voting.messages import Message, Send

if TYPE_CHECKING:
    import execnet
    from xdist.workermanage import WorkerController

# So that a worker can use the calls that another is not ready for.
_SHARE_OF_CALLS_OVER_EVEN = 1.5


class SingleProcess:
    """One process is both the controller and the only worker."""

    def __init__(self, job: Job, controller: Controller) -> None:
        self._job, self._controller = job, controller
        self._evaluator = Evaluator(job, controller.session.media, controller.session.connect)
        self.worker = Worker(job, self._evaluator)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if session.config.option.collectonly or session.testsfailed or not session.items:
            return None
        controller = self._controller
        self.worker.prepare(session)
        if self._job.settings.estimate:
            with as_usage_errors(self._job.settings.spelling):
                controller.terminal.say(estimate_lines(self._job, self._evaluator.estimate().lines()))
            return True
        controller.begin()
        _spare_garbage_collection()
        self._evaluator.receive(controller.session.assignment(controller.keys.values()))
        return None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        self._evaluator.close()
        yield from self._controller.finish(session)
        _spare_garbage_collection()


class XdistController:
    """Each worker gets the job and a channel of its own, over xdist's connection to it."""

    def __init__(self, job: Job, controller: Controller) -> None:
        self._job, self._controller = job, controller
        self._workers: dict[WorkerController, Send] = {}

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: "WorkerController") -> None:
        channel = node.gateway.newchannel()
        self._workers[node] = send = _sender(channel)
        _listen(channel, self._controller.session.connect(send))
        node.workerinput["stevo"] = {"job": pickle.dumps(self._job), "channel": channel}

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_xdist_make_scheduler(self) -> SceneScheduling:
        return SceneScheduling(len(self._workers), self._begin, self._announce)

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        report.when = "setup"  # an error, since the video has not failed anything
        self._controller.session.recorder.enter_lost(self._controller.keys[crashitem])

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        yield from self._controller.finish(session)
        _spare_garbage_collection()

    def _begin(self) -> tuple[dict[str, str], int]:
        self._controller.begin()
        scenes = {item_id: self._job.case(key).scene for item_id, key in self._controller.keys.items()}
        return scenes, self._workers_that_judge()

    def _workers_that_judge(self) -> int:
        plan = self._controller.session.recorder.plan
        if plan and plan.batched:
            return 1
        workers, cores = len(self._workers), max(2, _cores())
        all_local = all(node.gateway.spec.popen for node in self._workers)
        if all_local and workers > cores:
            self._controller.terminal.say(
                [f"stevo: {cores} of the {workers} workers judge, one for each core"]
            )
            return cores
        return workers

    def _announce(self, node: "WorkerController", share: list[str], sharing: int) -> None:
        part = min(1.0, _SHARE_OF_CALLS_OVER_EVEN / max(1, sharing))
        keys = [self._controller.keys[item_id] for item_id in share]
        self._workers[node](self._controller.session.assignment(keys, part))


class XdistWorker:
    """Its plan is settled before xdist hears that it has collected."""

    def __init__(self, job: Job, channel: "execnet.Channel") -> None:
        self._channel = channel
        self._selected = False
        self._evaluator = Evaluator(job, MediaCache(job.settings.store), self._connect)
        self.worker = Worker(job, self._evaluator)

    def _connect(self, receive: Send) -> Send:
        _listen(self._channel, receive)
        return _sender(self._channel)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self) -> Generator[None]:
        result = yield
        self._selected = True  # pytest finishes collection even after a bad -k
        return result

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if self._selected and not session.testsfailed:
            self.worker.prepare(session)
            _spare_garbage_collection()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        self._evaluator.close()
        return (yield)


def _sender(channel: "execnet.Channel") -> Send:
    serialize_writes(channel.gateway)

    def send(message: Message) -> None:
        with suppress(OSError):  # the other side has died, which `_listen` reports
            channel.send(pickle.dumps(message))

    return send


def _listen(channel: "execnet.Channel", receive: Send) -> None:
    channel.setcallback(lambda data: receive(pickle.loads(data) if data else Closed()), endmarker=None)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _spare_garbage_collection() -> None:
    """What exists now lasts to the end, and searching it for garbage is a fifth of a repeated run."""
    gc.freeze()
    atexit.register(gc.freeze)
