"""The videos that can be labelled, each under an id that tells nothing about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from stevo_plugin.agreement.sample import draw_of
from stevo_plugin.benchmark.task import is_visible
from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import SetupError
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.layout import SUMMARY
from stevo_plugin.runs.run import Run, TaskEntry


@dataclass(frozen=True)
class Item:
    run: Run
    task: TaskEntry
    video: Path

    @cached_property
    def id(self) -> str:
        """The same after a restart, so that an open page goes on saving."""
        return json_sha256([str(self.run.folder), self.task.id])[:24]

    @property
    def split(self) -> bool:
        results = self.run.results(self.task.id).values()
        return any(tally.split for result in results for tally in result.tallies.values())


class Catalog:
    """Follows the runs' summaries, which a judge may be writing meanwhile."""

    def __init__(self, paths: Sequence[Path], *, seed: int = 0, exclude_baseline: bool = False) -> None:
        self.folders = list(
            dict.fromkeys(folder.resolve() for path in paths for folder in _run_folders(path))
        )
        self.seed = seed
        self._exclude_baseline = exclude_baseline
        self._loaded: dict[Path, tuple[object, dict[str, Item]]] = {}

    def items(self) -> list[Item]:
        """In the seeded order. One task's videos stand together, shuffled anew for each task."""
        found = [item for folder in self.folders for item in self._items_in(folder).values()]
        return sorted(found, key=lambda item: (draw_of(item.task.id, self.seed), item.id))

    def find(self, item_id: str) -> Item | None:
        for folder in self.folders:
            if item_id in (self._loaded[folder][1] if folder in self._loaded else self._items_in(folder)):
                return self._items_in(folder).get(item_id)
        return None

    def _items_in(self, folder: Path) -> dict[str, Item]:
        try:
            status = (folder / SUMMARY).stat()
        except OSError as error:
            raise SetupError(f"Cannot read {folder / SUMMARY} ({error.strerror}). Put it back.") from error
        state = (status.st_ino, status.st_size, status.st_mtime_ns)
        if folder not in self._loaded or self._loaded[folder][0] != state:
            run = load_run(folder)
            items = [
                Item(run, task, task.video)
                for task in run.tasks.values()
                if task.listed and task.video and not (self._exclude_baseline and is_visible(task.id))
            ]
            self._loaded[folder] = state, {item.id: item for item in items if item.video.is_file()}
        return self._loaded[folder][1]


def _run_folders(path: Path) -> list[Path]:
    """A run folder, its summary, or a folder of run folders."""
    if path.name == SUMMARY:
        path = path.parent
    found = (
        [path] if (path / SUMMARY).is_file() else sorted(each.parent for each in path.glob(f"*/{SUMMARY}"))
    )
    if not found:
        raise SetupError(
            f"There is no run in {path}. Give a run folder or a folder of them. To label videos that no "
            "judge has seen, make one with `python -m eval.eval_cli --outputs FOLDER --init`."
        )
    return found
