"""The thread and event loop on which one process does a scorer's judging."""

import asyncio
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

from stevo_plugin.errors import SetupError
from stevo_plugin.rewards.judging import Rollout, RolloutJudging
from stevo_plugin.rewards.score import Score

CLOSED = "The Scorer is closed. Make a new one, or score inside its `with` block."
_CLEAN_UP_SECONDS = 30


class EngineThread:
    """Any thread may `submit` and `close`. The loop starts with the first rollout."""

    def __init__(self, judging: RolloutJudging) -> None:
        self.judging = judging
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread = threading.Thread(target=self._run, name="stevo-scorer", daemon=True)
        self._scoring: set[asyncio.Task[object]] = set()
        self._closed = False

    def submit(self, rollouts: Sequence[Rollout]) -> Future[list[Score]]:
        """Cancelling the future withdraws its calls."""
        with self._lock:
            if self._closed:
                raise SetupError(CLOSED)
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                self._thread.start()
            return asyncio.run_coroutine_threadsafe(self._score(rollouts), self._loop)

    def close(self) -> None:
        with self._lock:
            was_closed, self._closed = self._closed, True
            if self._loop is None:
                return
            if not was_closed:
                asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop)
        # The garbage collector may call this on any thread.
        if threading.current_thread() is not self._thread:
            self._thread.join(_CLEAN_UP_SECONDS)

    def _run(self) -> None:
        assert self._loop is not None
        workers = ThreadPoolExecutor(thread_name_prefix="stevo-scorer")
        self._loop.set_default_executor(workers)
        with workers, closing(self._loop):
            self._loop.run_forever()

    async def _score(self, rollouts: Sequence[Rollout]) -> list[Score]:
        task = asyncio.current_task()
        assert task is not None
        self._scoring.add(task)
        try:
            return await self.judging.score(rollouts)
        except asyncio.CancelledError:
            if self._closed:  # by another thread, so the caller expects no cancellation
                raise SetupError(CLOSED) from None
            raise
        finally:
            self._scoring.discard(task)

    async def _shut_down(self) -> None:
        try:
            for task in self._scoring:
                if not task.cancelling():  # a second cancellation would cut its clean-up short
                    task.cancel()
            await asyncio.gather(*self._scoring, return_exceptions=True)
            await self.judging.close()
            rest = asyncio.all_tasks() - {asyncio.current_task()}
            for task in rest:
                task.cancel()
            await asyncio.gather(*rest, return_exceptions=True)
        finally:
            loop = asyncio.get_running_loop()
            loop.call_soon(loop.stop)
