"""Dropping results from a run, and moving its report files in an order that a crash cannot spoil."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from stevo_plugin.results.layout import kept_aside, report_path
from stevo_plugin.results.run import Judging, Result, Run
from stevo_plugin.storage import write_bytes

ELSEWHERE = "Give this run a folder of its own with --stevo-run-name"


class Changes:
    """The run changes at once. Its files change only in `before_summary` and `after_summary`."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.stale: list[Path] = []
        self._copies: dict[Path, Path] = {}

    def drop(self, task_id: str, is_stale: Callable[[Result], bool] = lambda _: True) -> None:
        for judging in self.run.judgings:
            if task_id in judging.results and is_stale(judging.results[task_id]):
                self.drop_one(judging, task_id)

    def drop_one(self, judging: Judging, task_id: str) -> None:
        result = judging.results.pop(task_id)
        if not result.verdicts:
            return
        path = report_path(self.run, judging, task_id)
        source = self._copies.pop(path, path)
        if result.imported:  # no stored vote could bring it back
            self._copies[kept_aside(path)] = source
        self.stale.append(source)

    def move_under_slugs(self) -> None:
        run, moved = self.run, replace(self.run, by_judge=True)
        for judging in run.judgings:
            for task_id in (task_id for task_id, result in judging.results.items() if result.verdicts):
                self._copies[report_path(moved, judging, task_id)] = report_path(run, judging, task_id)
        run.by_judge = True

    def before_summary(self) -> None:
        for target, source in self._copies.items():
            with suppress(FileNotFoundError):
                write_bytes(target, source.read_bytes())
        for path in self.stale:
            path.unlink(missing_ok=True)

    def after_summary(self) -> None:
        for source in set(self._copies.values()) - set(self.stale):
            source.unlink(missing_ok=True)
