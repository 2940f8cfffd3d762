"""The verdicts that a curve's run folders hold. A watch reads a summary again only when it has changed."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from stevo_plugin.benchmark.submission import with_scene_aliases
from stevo_plugin.benchmark.task import Task
from stevo_plugin.digests import file_stamp
from stevo_plugin.errors import SetupError
from stevo_plugin.evaluation.settings import Settings
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.layout import SUMMARY
from stevo_plugin.runs.run import Run
from stevo_plugin.runs.staleness import mark_stale
from stevo_plugin.scoring.curve import TaskPool
from stevo_plugin.scoring.curve_gaps import VotesOverwritten
from stevo_plugin.scoring.curve_points import gap_in
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.tracking.checkpoints import VideoOrigin
from stevo_plugin.tracking.protocol import CurveJudges
from stevo_plugin.tracking.record import CheckpointRecord, verdicts_digest
from stevo_plugin.voting.store import VoteStore


@dataclass(frozen=True)
class HeldVerdicts:
    run: Run | None = None
    """Its part on the curve, if the folder still holds the verdicts that the record is about."""
    overwritten: VotesOverwritten | None = None
    origin: VideoOrigin | None = None
    pool: TaskPool | None = None


class VerdictReader:
    def __init__(self, settings: Settings, judges: CurveJudges, tasks: Mapping[str, Task]) -> None:
        self._settings, self._judges = settings, judges
        self._tasks = with_scene_aliases(tasks)
        self._overwrites: list[str] = []
        self._known: dict[Path, tuple[object, HeldVerdicts]] = {}

    def look_for_overwrites(self) -> None:
        """They change which verdicts count, and no summary."""
        self._overwrites = sorted(VoteStore(self._settings.store).discards.records)

    def read(self, folder: Path, record: CheckpointRecord) -> HeldVerdicts:
        version = file_stamp(folder / SUMMARY), record.tasks, record.verdicts, self._overwrites
        if folder not in self._known or self._known[folder][0] != version:
            self._known[folder] = version, self._load(folder, record)
        return self._known[folder][1]

    def _load(self, folder: Path, record: CheckpointRecord) -> HeldVerdicts:
        try:
            whole = load_run(folder)
        except SetupError:  # judging it says why
            return HeldVerdicts()
        mark_stale(whole, self._settings.store)
        self._judges.refuse_another_judge(whole)
        self._regroup(whole)
        run, origin = record.part_on_curve(whole, self._settings.criteria), VideoOrigin.of(whole.generator)
        if verdicts_digest(run) == record.verdicts:
            return HeldVerdicts(run, origin=origin, pool=self._pool_of(whole))
        gap = gap_in(AnswerTable([run]), self._judges.metrics) if record.verdicts else None
        return HeldVerdicts(overwritten=gap if isinstance(gap, VotesOverwritten) else None, origin=origin)

    def _regroup(self, run: Run) -> None:
        """A finished checkpoint is not judged again, and all points must share the tasks' scenes."""
        for entry in run.tasks.values():
            if task := self._tasks.get(entry.id):
                entry.own_scene, entry.own_category = task.own_scene, task.own_category

    def _pool_of(self, run: Run) -> TaskPool | None:
        """None under a pattern, where a sample of N need not have N tasks."""
        if self._settings.pattern:
            return None
        tasks = [task for task in run.expected if not (task.visible and self._settings.exclude_baseline)]
        return TaskPool(len(tasks), len({task.scene for task in tasks}))
