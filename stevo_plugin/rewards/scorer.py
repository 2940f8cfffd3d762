"""The `Scorer` that a training loop calls, from any thread, event loop or forked process."""

import asyncio
import os
import weakref
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import replace
from typing import NoReturn, Self, Unpack

from stevo_plugin.errors import SetupError, StevoError
from stevo_plugin.interrupts import wait_interruptibly
from stevo_plugin.rewards.engine_thread import CLOSED, EngineThread
from stevo_plugin.rewards.judging import Rollout, RolloutJudging
from stevo_plugin.rewards.model_range import ModelRange
from stevo_plugin.rewards.rollouts import read_rollouts
from stevo_plugin.rewards.score import Score, ScoringStopped
from stevo_plugin.rewards.setup import ScorerOptions, ScorerSetup
from stevo_plugin.rewards.task import Task, TaskFinder
from stevo_plugin.spelling import AS_KEYWORDS
from stevo_plugin.voting.usage import Usage

Tasks = Task | str | Sequence[Task | str]


class Scorer:
    """Gives each rollout a reward from 0 to 1, by the stages that it passes.

    It takes `evaluate`'s options about tasks, judges, limits and the budget, which hold for all of its calls
    together. It writes nothing unless it is given `cache_dir`. Close it, or use it in a `with` block.
    """

    def __init__(self, *, all_stages: bool = False, **options: Unpack[ScorerOptions]) -> None:
        """`all_stages` asks the stages after a failure too. That changes no reward."""
        with _as_setup_errors():
            self._setup = ScorerSetup(options)
        self._all_stages = all_stages
        self._tasks = TaskFinder(self._setup.settings)
        self._range = ModelRange()
        self._engines = {os.getpid(): EngineThread(RolloutJudging(self._setup))}
        """By process. A fork keeps its parent's untouched, since closing that would break the parent's."""
        self._closing = weakref.finalize(self, _close, self._engines)

    def score(
        self, task: Tasks, videos: object, *, fps: float | None = None, all_stages: bool | None = None
    ) -> list[Score]:
        """One `Score` for each video. `task` is a `Task`, a task's id, or a list with one for each video.

        A video is a path, a file's bytes, or frames, which need `fps`. Raises `ScoringStopped` for a fault
        that would hit every call. The next call tries again.
        """
        with _as_setup_errors():
            rollouts = self._rollouts(task, videos, fps, all_stages)
            future = self._engine().submit(rollouts)
            try:
                wait_interruptibly(lambda seconds: wait([future], seconds).done)
            finally:
                future.cancel()
            self._setup.warn_of_reuse()
            return _with_keywords(future.result())

    async def ascore(
        self, task: Tasks, videos: object, *, fps: float | None = None, all_stages: bool | None = None
    ) -> list[Score]:
        """The same, without blocking the event loop. Cancelling it withdraws its calls."""
        with _as_setup_errors():
            rollouts = await asyncio.to_thread(self._rollouts, task, videos, fps, all_stages)
            scores = await asyncio.wrap_future(self._engine().submit(rollouts))
            self._setup.warn_of_reuse()
            return _with_keywords(scores)

    @property
    def usage(self) -> Usage:
        """The calls, tokens and cost so far, in this process."""
        engine = self._engines.get(os.getpid())
        return engine.judging.usage if engine else Usage()

    def close(self) -> None:
        """Ends any call under way, deletes the uploads and closes the connections."""
        self._closing()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await asyncio.to_thread(self.close)

    def __reduce__(self) -> NoReturn:
        raise TypeError("A Scorer cannot be copied or sent to another process. Make one in each process.")

    def _rollouts(
        self, task: Tasks, videos: object, fps: float | None, all_stages: bool | None
    ) -> list[Rollout]:
        read = read_rollouts(videos, fps)
        briefs = self._tasks.briefs(task, len(read))
        read = self._range.applied_to(read, briefs)
        asks_all = self._all_stages if all_stages is None else all_stages
        return [
            Rollout(brief, self._setup.stages_of(brief), video, float(fps or 0), asks_all)
            for brief, video in zip(briefs, read, strict=True)
        ]

    def _engine(self) -> EngineThread:
        process = os.getpid()
        if process not in self._engines:
            if self._setup.settings.budget is not None:
                raise SetupError(
                    "A forked process cannot share --stevo-budget with its parent. Score in the parent, or "
                    "make a Scorer in each process, with its part of the budget."
                )
            self._engines.setdefault(process, EngineThread(RolloutJudging(self._setup)))
        if not self._closing.alive:
            raise SetupError(CLOSED)
        return self._engines[process]


def _close(engines: dict[int, EngineThread]) -> None:
    if engine := engines.get(os.getpid()):
        engine.close()


@contextmanager
def _as_setup_errors() -> Iterator[None]:
    try:
        yield
    except ScoringStopped as stop:
        raise ScoringStopped(AS_KEYWORDS.of(str(stop)), _with_keywords(stop.scores)) from None
    except StevoError as error:
        raise SetupError(AS_KEYWORDS.of(str(error))) from None


def _with_keywords(scores: Sequence[Score]) -> list[Score]:
    return [replace(score, error=AS_KEYWORDS.of(score.error)) if score.error else score for score in scores]
