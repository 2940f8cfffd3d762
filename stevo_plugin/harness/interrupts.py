"""A cancelled CI job gets what Ctrl-C gets: its votes, its summary, and no uploads left behind."""

import signal
import threading
from collections.abc import Generator
from types import FrameType

import pytest


class Interrupts:
    """Turns SIGTERM into an interrupt, unless the session is already ending."""

    def __init__(self, config: pytest.Config) -> None:
        self._ending = False
        if threading.current_thread() is threading.main_thread():
            earlier = signal.signal(signal.SIGTERM, self._interrupt) or signal.SIG_DFL

            def restore() -> None:
                signal.signal(signal.SIGTERM, earlier)

            config.add_cleanup(restore)

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        if not self._ending:
            self._ending = True
            raise KeyboardInterrupt

    @pytest.hookimpl(tryfirst=True)
    def pytest_keyboard_interrupt(self) -> None:
        self._ending = True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        self._ending = True
        return (yield)
