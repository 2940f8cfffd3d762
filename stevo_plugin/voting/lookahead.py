"""The live driver: it judges the coming items in the background, so that the limit on calls sets the pace."""

import asyncio
import math
import os
import threading
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from stevo_plugin.errors import StorageError
from stevo_plugin.judges.interface import Judge, Video
from stevo_plugin.judges.prices import Prices
from stevo_plugin.voting.caller import Caller, Halted, Permits
from stevo_plugin.voting.deliberation import Ballot, Deliberation, EvalItem, Pending, VotingContext
from stevo_plugin.voting.messages import STOPPED, Halt, Message, Send
from stevo_plugin.voting.store import Vote

_OFFLINE = "A vote that this item needs is not in the store. Run without --stevo-offline to cast it."
_CLEAN_UP_SECONDS = 20
_CLOSING_PART = 4
"""A run's closing videos are one in this many of those judged at a time: about two rounds of calls."""


class LookAhead:
    """Runs an event loop on its own thread, taking the videos in order and a limited number at a time.

    Each video is checked, judged under all of its criteria at once, and released. `close` may come any time.
    """

    def __init__(
        self, context: VotingContext, send: Send, prices: Prices, *, attempts: int, offline: bool
    ) -> None:
        self._context, self._offline = context, offline
        self._permits = Permits(send)
        self._caller = Caller(context, self._permits, prices, attempts)
        self._loop = asyncio.new_event_loop()
        self._decoders = ThreadPoolExecutor(min(4, os.cpu_count() or 1))
        self._judges: list[Judge] = []
        self._lanes: list[Future[None]] = []
        self._viewers: Counter[str] = Counter()
        self._closing_priority = 0
        self._releases: set[asyncio.Task[None]] = set()
        self._thread = threading.Thread(target=self._run_loop, name="stevo-look-ahead", daemon=True)
        self._thread.start()

    def _run_loop(self) -> None:
        with closing(self._loop):
            self._loop.run_forever()

    def start(
        self, items: Sequence[EvalItem], calls_to_fill: float
    ) -> Mapping[EvalItem, Future[Deliberation]]:
        futures: dict[EvalItem, Future[Deliberation]] = {item: Future() for item in items}
        by_video: dict[Path, list[EvalItem]] = {}
        for item in items:
            assert item.case.video is not None
            by_video.setdefault(item.case.video, []).append(item)
        self._judges = list({id(j): j for item in items for j in item.ensemble.judges}.values())
        try:
            if not self._offline:
                self._context.store.check_writable()
        except StorageError as error:
            self._loop.call_soon_threadsafe(self._permits.halt, Halt(str(error)))
        # Enough videos that calls are always waiting, and no more: each holds an upload or its frames.
        lanes_a_call = min(1.1, 3 * len(by_video) / len(items))
        lanes = max(4, math.ceil(calls_to_fill * lanes_a_call))
        closing_videos = list(by_video.values())[-(lanes // _CLOSING_PART) :]
        self._closing_priority = min(item.priority for group in closing_videos for item in group)
        queue = iter(by_video.items())

        async def lane() -> None:
            for path, group in queue:
                await self._judge_video(path, {item: futures[item] for item in group})

        self._lanes = [
            asyncio.run_coroutine_threadsafe(lane(), self._loop) for _ in range(min(lanes, len(by_video)))
        ]
        return futures

    def receive(self, message: Message) -> None:
        """From the governor, on any thread."""
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._permits.receive, message)

    def close(self, grace: float) -> None:
        """Start no call, give the paid ones in flight `grace` seconds, and delete the uploads."""
        self.receive(Halt(STOPPED))
        deadline = time.monotonic() + grace
        with suppress(KeyboardInterrupt):
            while self._permits.in_flight and time.monotonic() < deadline:
                time.sleep(0.02)
        with suppress(KeyboardInterrupt, TimeoutError):
            asyncio.run_coroutine_threadsafe(self._clean_up(), self._loop).result(_CLEAN_UP_SECONDS)
        self._caller.forecast.save()
        self._decoders.shutdown(wait=False, cancel_futures=True)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join(timeout=1)

    async def _clean_up(self) -> None:
        for lane in self._lanes:
            lane.cancel()
        await asyncio.gather(*self._releases, return_exceptions=True)
        await self._for_each_judge(lambda judge: judge.close())
        rest = asyncio.all_tasks() - {asyncio.current_task()}
        for task in rest:
            task.cancel()
        await asyncio.gather(*rest, return_exceptions=True)

    async def _for_each_judge(self, clean_up: Callable[[Judge], Awaitable[None]]) -> None:
        """A clean-up that fails costs no verdict."""

        async def attempt(judge: Judge) -> None:
            await clean_up(judge)

        await asyncio.gather(*map(attempt, self._judges), return_exceptions=True)

    async def _judge_video(self, path: Path, futures: Mapping[EvalItem, Future[Deliberation]]) -> None:
        try:
            video = await self._loop.run_in_executor(self._decoders, self._context.media.video, path)
        except Exception as error:
            for future in futures.values():
                future.set_exception(error)
            return
        self._viewers[video.sha256] += 1
        await asyncio.gather(*(self._decide(item, video, future) for item, future in futures.items()))
        self._viewers[video.sha256] -= 1
        if not self._viewers[video.sha256]:
            releasing = asyncio.create_task(self._for_each_judge(lambda judge: judge.release(video)))
            self._releases.add(releasing)
            releasing.add_done_callback(self._releases.discard)

    async def _cast(self, ballot: Ballot, item: EvalItem) -> Vote | Exception:
        if ballot.key in self._context.in_jobs:
            return Pending()
        return Halted(_OFFLINE) if self._offline else await self._caller.cast(ballot, item)

    async def _decide(self, item: EvalItem, video: Video, future: Future[Deliberation]) -> None:
        # Near the end these go first. Left for last, each round of theirs would be a nearly empty one.
        # Not with several servers, where the one with room just then would be given all the last videos.
        if _may_take_three_rounds(item) and all(judge.server_count == 1 for judge in item.ensemble.judges):
            item = replace(item, priority=min(item.priority, self._closing_priority))
        try:
            deliberation = Deliberation(item, video, self._context)
            while ballots := deliberation.needed():
                outcomes = await asyncio.gather(*(self._cast(ballot, item) for ballot in ballots))
                for ballot, outcome in zip(ballots, outcomes, strict=True):
                    deliberation.record(ballot, outcome)
            future.set_result(deliberation)
        except Exception as error:
            future.set_exception(error)


def _may_take_three_rounds(item: EvalItem) -> bool:
    """A majority takes two, unless it waits for a prediction. The other modes ask for one vote at a time."""
    return item.ensemble.mode != "majority" or item.criterion.prediction is not None
