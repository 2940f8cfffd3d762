"""Finding the checkpoint folders that OUTPUTS name, among a trainer's weights and logs."""

import glob
import os
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from stevo_plugin.benchmark.manifest import CLAIMS, MANIFEST_NAME, read_generator
from stevo_plugin.benchmark.output_map import VIDEO_SUFFIXES, read_output_map
from stevo_plugin.errors import SetupError
from stevo_plugin.evaluation.settings import Settings
from stevo_plugin.scoring.curve_findings import (
    CurveProblem,
    ManifestUnreadable,
    NoCheckpointFound,
    StepUnclear,
    VideosPassedOver,
)
from stevo_plugin.tracking.checkpoints import Checkpoint, VideoOrigin
from stevo_plugin.tracking.places import Places
from stevo_plugin.tracking.steps import StepReading, has_step_word, read_step
from stevo_plugin.user_files import entries_of, is_folder

_TEMPORARY = re.compile(r"^\.|^tmp[-_]|[._-](tmp|partial|incomplete)$")
_LEVELS_SEARCHED = 2
_PARENTS_READ_ELSEWHERE = 3


@dataclass
class FoundFolders:
    checkpoints: dict[Path, Checkpoint] = field(default_factory=dict)
    problems: list[CurveProblem] = field(default_factory=list)
    passed_over: list[VideosPassedOver] = field(default_factory=list)


def holds_outputs(folder: Path, task_ids: Container[str]) -> bool:
    if any(os.access(folder / name, os.F_OK) for name in (MANIFEST_NAME, CLAIMS)):
        return True
    try:
        return bool(read_output_map(folder, task_ids))
    except SetupError:
        return any(folder.glob("*map*.json"))


class CheckpointFinder:
    """`patterns` are checkpoint folders, folders of them, and globs of either."""

    def __init__(self, patterns: Sequence[str], settings: Settings, task_ids: Container[str]) -> None:
        self._patterns, self._task_ids = patterns, task_ids
        self._here, self._run_dir = settings.started_in, settings.run_dir
        self._places = Places(settings.started_in)

    def find(self, *, must_exist: bool) -> FoundFolders:
        found = FoundFolders()
        for pattern in self._patterns:
            passed_over: list[VideosPassedOver] = []
            paths = list(self._matching(pattern, passed_over))
            found.passed_over += passed_over
            if must_exist and not paths:
                found.problems.append(NoCheckpointFound(pattern, tuple(passed_over)))
            for path, given in paths:
                checkpoint = self.read(path, given)
                if isinstance(checkpoint, Checkpoint):
                    found.checkpoints.setdefault(checkpoint.folder, checkpoint)
                else:
                    found.problems.append(checkpoint)
        return found

    def read(self, path: Path, given: Path) -> Checkpoint | CurveProblem:
        """`given` is the folder that the user named: `path` itself, or one above it."""
        folder = path.resolve()
        try:
            generator = read_generator(folder)
        except SetupError as error:
            return ManifestUnreadable(self._places.in_message(error, folder))
        step, seed = (generator["step"], generator["seed"]) if generator else (None, None)
        in_epochs = False
        if step is None:
            reading = self._step_in_path(path, given)
            step, in_epochs = reading.step, reading.in_epochs
            if step is None:
                return StepUnclear(self._places.name(path), reading.candidates)
        empty = not holds_outputs(path, self._task_ids)
        return Checkpoint(folder, step, seed, VideoOrigin.of(generator), in_epochs, empty)

    def _step_in_path(self, path: Path, given: Path) -> StepReading:
        """The folders that hold the project are read only if nothing within it gives a step."""
        within = [each for each in path.parents if not self._here.is_relative_to(each)]
        if not path.is_relative_to(self._here):
            within = within[:_PARENTS_READ_ELSEWHERE]
        between = [each.name for each in within if given in each.parents]
        above = [each.name for each in within if given not in each.parents]
        # A link such as `latest` says less than the folder that it leads to.
        for name in (path.resolve().name, path.name):
            if (reading := read_step(name, between, above)).candidates:
                return reading
        return read_step("", above=[each.name for each in path.parents[:2]])

    def _matching(self, pattern: str, passed_over: list[VideosPassedOver]) -> Iterator[tuple[Path, Path]]:
        """Each checkpoint's path, with the folder that the user gave."""
        text = os.path.expanduser(pattern)  # noqa: PTH111 - it may be a glob
        if (self._here / text).exists():
            given = self._absolute(text)
            found = self._search(given, _LEVELS_SEARCHED, passed_over, level=0)
        else:
            given = self._absolute(Path(*takewhile(lambda part: not glob.has_magic(part), Path(text).parts)))
            found = []
            for match in sorted(glob.glob(text, root_dir=self._here, recursive=True)):  # noqa: PTH207 - may be absolute
                found += self._search(self._absolute(match), _LEVELS_SEARCHED, passed_over, level=1)
        return ((path, given) for path in found)

    def _absolute(self, path: str | Path) -> Path:
        return Path(os.path.normpath(self._here / path))

    def _search(
        self, folder: Path, depth: int, passed_over: list[VideosPassedOver], *, level: int
    ) -> list[Path]:
        """`level` is 0 for a folder that was named, and 1 for its children and for a glob's matches."""
        is_ours_or_temporary = folder == self._run_dir or _TEMPORARY.search(folder.name)
        if not folder.is_dir() or (level > 0 and is_ours_or_temporary):
            return []
        if holds_outputs(folder, self._task_ids):
            return [folder]
        try:
            entries = entries_of(folder)
        except SetupError:
            return []
        if videos := [entry.name for entry in entries if entry.name.lower().endswith(VIDEO_SUFFIXES)]:
            passed_over.append(VideosPassedOver(self._places.name(folder), tuple(videos)))
        found = []
        for entry in entries:
            if depth > 0 and is_folder(entry):
                found += self._search(folder / entry.name, depth - 1, passed_over, level=level + 1)
        if level > 0 and has_step_word(folder.name):  # checkpoint-100/global_step99 holds its weights
            found = [each for each in found if holds_outputs(each, self._task_ids)]
        if not found and _may_await_videos(folder.name, level):
            return [folder]
        return found


def _may_await_videos(name: str, level: int) -> bool:
    """Deeper down than the first level, a bare number is more likely a log's than a step."""
    return (level == 1 or has_step_word(name)) and read_step(name).step is not None
