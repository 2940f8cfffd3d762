"""Makes a scheduler's signal end a run as Ctrl-C does, and keeps a waiting thread awake for both."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

_WAKE_SECONDS = 0.25


class Terminated(KeyboardInterrupt):
    """An interrupt that came from a scheduler or a lost terminal, and not from the user's keyboard."""


class SignalHandler:
    """Interrupts only once: a scheduler may signal both a job and its step, and the clean-up must finish."""

    def __init__(self) -> None:
        self._armed = True

    def disarm(self) -> None:
        """For a run that is ending already."""
        self._armed = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if self._armed:
            self.disarm()
            raise Terminated(signal.Signals(number).name)


@contextmanager
def sigterm_as_interrupt(*also: signal.Signals) -> Iterator[SignalHandler]:
    """A signal that is ignored, as under nohup, stays so. Outside the main thread this does nothing."""
    handler = SignalHandler()
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, *also):
                if signal.getsignal(number) is not signal.SIG_IGN:
                    earlier = signal.signal(number, handler) or signal.SIG_DFL
                    restore.callback(signal.signal, number, earlier)
        yield handler


def wait_interruptibly(wait: Callable[[float], object]) -> None:
    """Repeat `wait(seconds)` until it gives a true value.

    Python can miss a Ctrl-C that comes just as a thread starts to wait, until that thread wakes.
    """
    while not wait(_WAKE_SECONDS):
        pass
