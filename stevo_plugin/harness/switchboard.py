"""The controller's end of its line to each worker, whether that is in this process or on another machine."""

import pickle
import threading
from collections.abc import Callable
from contextlib import suppress

from stevo_plugin.errors import StevoError
from stevo_plugin.harness.ledger import Ledger
from stevo_plugin.voting.governor import STOPPED, Governor, Message, Send


class Switchboard:
    """Plans go to the ledger and everything about calls to the governor. Any thread may call it."""

    def __init__(self, ledger: Ledger, governor: Governor) -> None:
        self._ledger, self._governor = ledger, governor
        self._reviewing = threading.Lock()
        self._changed = threading.Condition()
        self._lines: list[Send] = []

    def connect(self, deliver: Send) -> Callable[[Message | None], None]:
        """Returns what takes that worker's messages; None means that it has died."""

        def send(message: Message) -> None:
            with suppress(OSError):  # it has died, which its line will tell us
                deliver(message)

        with self._changed:
            self._lines.append(send)
        self._governor.join(send)
        return lambda message: self._receive(send, message)

    def stop_workers(self) -> None:
        # A worker that heard of the halt first would report the items that it cuts off as errors.
        for send in list(self._lines):
            send(("stop",))
        self._governor.halt(STOPPED)

    def wait_for_workers(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._lines, seconds)

    def _receive(self, send: Send, message: Message | None) -> None:
        if message is None or message[0] == "closed":
            self._governor.leave(send)
            with self._changed:
                self._lines = [line for line in self._lines if line is not send]
                self._changed.notify_all()
        elif message[0] == "plan":
            send(self._review(message[1]))
        else:
            self._governor.receive(send, message)

    def _review(self, plan: bytes) -> Message:
        try:
            with self._reviewing:
                return "briefing", pickle.dumps(self._ledger.review(pickle.loads(plan)))
        except StevoError as error:
            return "refused", str(error)
        except Exception as error:  # on execnet's thread it would be lost, and the worker would wait for ever
            return "refused", f"The run folder could not be reviewed: {type(error).__name__}: {error}"
