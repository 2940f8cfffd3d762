"""A line now and then for a long run: items done, time left and cost so far. It suits a CI log as well."""

import threading
import time

import pytest

from stevo_plugin.voting.governor import Governor
from stevo_plugin.voting.usage import Usage

_FIRST_SECONDS, _TERMINAL_SECONDS, _LOG_SECONDS = 5, 10, 30


class Progress:
    def __init__(self, config: pytest.Config, governor: Governor) -> None:
        self._config, self._governor = config, governor
        self._stopped = threading.Event()
        self._done = self._called = 0

    def start(self, total: int) -> None:
        reporter = self._config.pluginmanager.get_plugin("terminalreporter")
        if reporter is not None and self._config.get_verbosity() > -2:
            threading.Thread(target=self._report, args=(reporter, total), daemon=True).start()

    def advance(self, *, called: bool) -> None:
        self._done += 1
        self._called += called

    def stop(self) -> None:
        self._stopped.set()

    def _report(self, reporter: pytest.TerminalReporter, total: int) -> None:
        started, pause = time.monotonic(), _FIRST_SECONDS
        while not self._stopped.wait(pause):
            pause = _TERMINAL_SECONDS if reporter.isatty() else _LOG_SECONDS
            # Items that came out of the store say nothing about the pace.
            seconds_each = (time.monotonic() - started) / self._called if self._called else None
            line = progress_line(
                self._done, total, seconds_each, self._governor.total(), self._governor.paused_for()
            )
            writer = self._config.get_terminal_writer()
            writer.write(("\n" if writer.width_of_current_line else "") + f"{line}\n", flush=True)


def progress_line(done: int, total: int, seconds_each: float | None, usage: Usage, paused_for: float) -> str:
    left = (
        "time left not yet known"
        if seconds_each is None
        else f"about {_span(seconds_each * (total - done))} left"
    )
    paused = f"; rate-limited, waiting {_span(paused_for)}" if paused_for >= 1 else ""
    spent = f"{usage.calls_text}, {usage.cost_text} so far"
    return f"stevo: {done:,} of {total:,} items done, {left}, {spent}{paused}"


def _span(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
