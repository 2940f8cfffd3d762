"""Dropping and moving a run's results, with their task reports."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from stevo_plugin.records import read_stored
from stevo_plugin.runs.layout import kept_aside, report_path
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import Judging, Run
from stevo_plugin.storage import write_bytes


class RunChanges:
    """The run changes at once. Its files change only in `before_summary` and `after_summary`."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.stale: list[Path] = []
        self._copies: dict[Path, Path] = {}

    def drop(self, task_id: str, is_stale: Callable[[Result], bool] = lambda _: True) -> None:
        for judging in self.run.judgings:
            if task_id in judging.results and is_stale(judging.results[task_id]):
                self.drop_one(judging, task_id)

    def set_aside(self, task_id: str, error: str, is_void: Callable[[Result], bool] = lambda _: True) -> None:
        """Its verdicts stop counting, and stay in the summary with their reports."""
        for judging in self.run.judgings:
            result = judging.results.get(task_id)
            if result and result.finished and is_void(result):
                judging.results[task_id] = result.with_error(error)

    def drop_one(self, judging: Judging, task_id: str) -> None:
        result = judging.results.pop(task_id)
        if task_id in judging.unfinished:
            judging.unfinished[task_id] = "cut_off"
        if not result.last_with_votes.verdicts:
            return
        path = report_path(self.run, judging, task_id)
        source = self._copies.pop(path, path)
        if result.imported:  # no stored vote could bring it back
            self._copies[kept_aside(path)] = source
        self.stale.append(source)

    def move_under_slugs(self) -> None:
        run, moved = self.run, replace(self.run, by_judge=True)
        for judging in run.judgings:
            for task_id, result in judging.results.items():
                if result.last_with_votes.verdicts:
                    self._copies[report_path(moved, judging, task_id)] = report_path(run, judging, task_id)
        run.by_judge = True

    def before_summary(self) -> None:
        for target, source in self._copies.items():
            with suppress(FileNotFoundError):
                write_bytes(target, read_stored(source))
        for path in self.stale:
            path.unlink(missing_ok=True)

    def after_summary(self) -> None:
        for source in set(self._copies.values()) - set(self.stale):
            source.unlink(missing_ok=True)
