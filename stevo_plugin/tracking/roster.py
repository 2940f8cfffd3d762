"""Which checkpoints a curve has: those that a command names, and those that were tracked before."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from stevo_plugin.runs.layout import SUMMARY
from stevo_plugin.scoring.curve_findings import CurveFinding, CurveProblem
from stevo_plugin.tracking.checkpoints import Checkpoint, clashes, other_models, without_redundant_empty
from stevo_plugin.tracking.finder import CheckpointFinder
from stevo_plugin.tracking.held_verdicts import VerdictReader
from stevo_plugin.tracking.places import Places
from stevo_plugin.tracking.record import CheckpointRecord


@dataclass(frozen=True)
class Member:
    checkpoint: Checkpoint
    run_folder: Path
    named: bool
    """OUTPUTS has its folder."""
    replaced: bool = False
    """Its folder, such as `latest`, has come to hold another step."""


@dataclass(frozen=True)
class Roster:
    members: list[Member]
    """In order of step and seed."""
    problems: list[CurveProblem]
    remarks: list[CurveFinding]
    abandoned: list[Path]
    """The run folders of steps that were replaced before they were judged."""


@dataclass
class RosterMaker:
    curve_folder: Path
    finder: CheckpointFinder
    reader: VerdictReader
    places: Places
    allow_other_models: bool

    def make(self, records: Mapping[str, CheckpointRecord], *, must_exist: bool) -> Roster:
        found = self.finder.find(must_exist=must_exist)
        tracked = {name: self._tracked(name, record) for name, record in records.items()}
        present = self._present(found.checkpoints, tracked)
        refused = clashes(present, self.places)
        accepted = {each.name: each for each in present if each not in refused}
        occupied = {each.folder for each in present}
        replaced = {
            name for name, each in tracked.items() if each.folder in occupied and name not in accepted
        }
        abandoned = {name for name in replaced if not (self.curve_folder / name / SUMMARY).exists()}
        # Those that are on the curve come first, so that a newcomer cannot displace one.
        checkpoints = {name: each for name, each in tracked.items() if name not in abandoned} | accepted
        problems: list[CurveProblem] = [*found.problems, *refused.values()]
        remarks: list[CurveFinding] = [*found.passed_over]
        strangers = other_models(list(checkpoints.values()), self.places)
        if self.allow_other_models:
            remarks += list(strangers.values())[:1]
        else:
            problems += strangers.values()
            checkpoints = {name: each for name, each in checkpoints.items() if each not in strangers}
        members = [
            Member(each, self.curve_folder / name, each.folder in found.checkpoints, name in replaced)
            for name, each in checkpoints.items()
        ]
        members.sort(key=lambda member: (member.checkpoint.step, member.checkpoint.seed or 0))
        folders = [self.curve_folder / name for name in abandoned]
        return Roster(members, list(dict.fromkeys(problems)), list(dict.fromkeys(remarks)), folders)

    def _tracked(self, name: str, record: CheckpointRecord) -> Checkpoint:
        """Its summary remembers what made the videos, after they and their manifest are gone."""
        folder = self.curve_folder / name
        return replace(record.checkpoint(folder), origin=self.reader.read(folder, record).origin)

    def _present(
        self, named: Mapping[Path, Checkpoint], tracked: Mapping[str, Checkpoint]
    ) -> list[Checkpoint]:
        """What the folders hold now, with those that are already on the curve first."""
        by_folder = dict(named)
        for earlier in tracked.values():
            if earlier.folder.is_dir() and earlier.folder not in by_folder:
                now = self.finder.read(earlier.folder, earlier.folder)
                if isinstance(now, Checkpoint):  # unless its manifest has gone with its videos
                    by_folder[now.folder] = now

        def is_new(checkpoint: Checkpoint) -> bool:
            return checkpoint.name not in tracked or tracked[checkpoint.name].folder != checkpoint.folder

        return sorted(without_redundant_empty(by_folder.values(), tracked.values()), key=is_new)
