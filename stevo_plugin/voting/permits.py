"""A worker's side of the governor: wait for leave to make a call, and say how it went."""

import asyncio
import itertools
from contextlib import suppress

from stevo_plugin.voting.governor import Message, Send


class Halted(Exception):
    """The run makes no more calls. The message says why."""


class Permits:
    """Lives on the event loop: hand `receive` its messages there."""

    def __init__(self, send: Send) -> None:
        self.send = send
        self._tickets = itertools.count()
        self._waiting: dict[int, asyncio.Future[None]] = {}
        self._halted = asyncio.Event()
        self._reason = ""
        self.in_flight = 0

    def receive(self, message: Message) -> None:
        match message:
            case ("grant", ticket):
                _wake(self._waiting.get(ticket))
            case ("halt", reason) if not self._halted.is_set():
                self._reason = reason
                self._halted.set()
                for waiter in self._waiting.values():
                    _wake(waiter)

    def halt(self, reason: str) -> Halted:
        """Stop this worker now, and the others as soon as they hear."""
        self.receive(("halt", reason))
        self.send(("halt", reason))
        return Halted(self._reason)

    def raise_if_halted(self) -> None:
        if self._halted.is_set():
            raise Halted(self._reason)

    async def acquire(self, priority: int, likely: float, most: float) -> int:
        self.raise_if_halted()
        ticket = next(self._tickets)
        self._waiting[ticket] = asyncio.get_running_loop().create_future()
        self.send(("request", ticket, priority, likely, most))
        try:
            await self._waiting[ticket]
        finally:
            del self._waiting[ticket]
        self.raise_if_halted()
        self.in_flight += 1
        return ticket

    def finish(self, ticket: int, *report: object) -> None:
        self.in_flight -= 1
        self.send(("finish", ticket, *report))

    async def sleep(self, seconds: float) -> None:
        """A halt cuts the wait short."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._halted.wait(), seconds)


def _wake(waiter: asyncio.Future[None] | None) -> None:
    if waiter and not waiter.done():
        waiter.set_result(None)
