"""Work that several calls wait for, such as an upload, done once."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

from stevo_plugin.judges.interface import (
    JudgeError,
    TransientError,
)
from stevo_plugin.judges.per_loop import PerLoop

Result = TypeVar("Result")


class SharedWork(Generic[Result]):
    """One task for each key. It belongs to no caller, so a caller that is cancelled leaves it running.

    A plain `JudgeError` is kept like a result, since trying again would not help. After any other failure
    the next caller starts afresh. Each event loop has its own tasks.
    """

    def __init__(self) -> None:
        self._by_loop: PerLoop[dict[str, asyncio.Task[Result]]] = PerLoop(dict)

    @property
    def _tasks(self) -> dict[str, asyncio.Task[Result]]:
        return self._by_loop.get()

    async def get(self, key: str, start: Callable[[], Coroutine[Any, Any, Result]]) -> Result:
        task = self._tasks.get(key)
        if task is None or _deserves_another_try(task):
            task = self._tasks[key] = asyncio.create_task(start())
            task.add_done_callback(_succeeded)  # Marks a failure as seen, in case every caller has left.
        if not task.done():
            await asyncio.wait([task])
        if task.cancelled():
            raise TransientError("The judge's preparation was interrupted.", retry_after=0)
        return task.result()

    def peek(self, key: str) -> Result | None:
        task = self._tasks.get(key)
        return task.result() if task and _succeeded(task) else None

    def forget(self, key: str) -> None:
        """The next caller starts afresh, unless the work is still running."""
        if key in self._tasks and self._tasks[key].done():
            del self._tasks[key]

    async def drop(self, key: str) -> Result | None:
        """Forget the work, stopping it if it still runs. Gives its result, if any, to be cleaned up."""
        task = self._tasks.pop(key, None)
        if task is None:
            return None
        if task.cancel():
            await asyncio.wait([task])
        return task.result() if _succeeded(task) else None

    async def drop_all(self) -> list[Result]:
        results = await asyncio.gather(*map(self.drop, list(self._tasks)))
        return [result for result in results if result is not None]


def _succeeded(task: asyncio.Task[Any]) -> bool:
    return task.done() and not task.cancelled() and task.exception() is None


def _deserves_another_try(task: asyncio.Task[Any]) -> bool:
    if not task.done() or _succeeded(task):
        return False
    return task.cancelled() or type(task.exception()) is not JudgeError
