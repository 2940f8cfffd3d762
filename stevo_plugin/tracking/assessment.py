"""Whether a checkpoint has its point or a gap, and whether its videos are to be judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stevo_plugin.clock import Clock
from stevo_plugin.digests import json_sha256
from stevo_plugin.evaluation.settings import Settings
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.curve_findings import JudgedVideosDeleted, PointFinding
from stevo_plugin.scoring.curve_gaps import (
    CurveGap,
    CurveGapCause,
    FolderHoldsAnotherStep,
    NotJudgedYet,
    StillGenerating,
    TrackedOtherwise,
    VideosDeleted,
    VideosLacking,
    VideosUnsettled,
)
from stevo_plugin.tracking.checkpoints import Checkpoint
from stevo_plugin.tracking.held_verdicts import HeldVerdicts, VerdictReader
from stevo_plugin.tracking.places import Places
from stevo_plugin.tracking.protocol import CurveProtocol
from stevo_plugin.tracking.record import CheckpointRecord
from stevo_plugin.tracking.roster import Member
from stevo_plugin.tracking.videos import VideoInspector, Videos


@dataclass(frozen=True)
class Assessment:
    """It has either `run` or `gap`."""

    member: Member
    videos: Videos
    run: Run | None = None
    gap: CurveGap | None = None
    due: bool = False
    """Its videos are ready, and a session has something to do for them."""
    remarks: Sequence[PointFinding] = ()

    @property
    def checkpoint(self) -> Checkpoint:
        return self.member.checkpoint

    @property
    def status(self) -> str:
        return self.gap.status if self.gap else "judged"


def judging_stamp(videos: Videos, settings: Settings) -> str:
    """The videos' stamp, with the options that ask for more calls but change no verdict."""
    return json_sha256([videos.stamp, settings.all_votes, settings.diagnose])


class Settling:
    """Since when each folder has had its present videos."""

    def __init__(self, clock: Clock, seconds: float, *, trust_file_times: bool) -> None:
        self._clock, self._seconds, self._trust_file_times = clock, seconds, trust_file_times
        self._seen: dict[Path, tuple[str | None, float]] = {}

    def has_settled(self, folder: Path, videos: Videos) -> bool:
        now, seen = self._clock.monotonic(), self._seen.get(folder)
        if seen is None and self._trust_file_times:
            seen = videos.stamp, now - videos.age()
        elif seen is None or seen[0] != videos.stamp:
            seen = videos.stamp, now
        self._seen[folder] = seen
        return now - seen[1] >= self._seconds


@dataclass
class Assessor:
    settings: Settings
    protocol: CurveProtocol
    inspector: VideoInspector
    reader: VerdictReader
    settling: Settling
    places: Places

    def assess(self, member: Member, record: CheckpointRecord | None) -> Assessment:
        videos = self._videos_of(member)
        if record is None:
            return self._without_point(member, videos, None)
        held = self.reader.read(member.run_folder, record)
        comparable = self.protocol.differs_at_most_in_sample(record.protocol, record.sample)
        if comparable and held.run and (point := self._with_point(member, videos, record, held.run)):
            return point
        # Judging it again would be paid for, so that must have been asked for.
        if (videos.absent or not member.named) and (stale := self._staleness(record, held)):
            return self._with_gap(member, videos, stale, tracked=True)
        return self._without_point(member, videos, record)

    def _videos_of(self, member: Member) -> Videos:
        folder = member.checkpoint.folder
        if member.replaced:
            return Videos(gap=FolderHoldsAnotherStep(self.places.name(folder)), absent=True)
        return self.inspector.inspect(folder)

    def _staleness(self, record: CheckpointRecord, held: HeldVerdicts) -> CurveGapCause | None:
        if record.protocol != self.protocol.digest:
            return held.overwritten or TrackedOtherwise()
        is_being_overwritten = record.overwrite in ("due", "begun") and not held.run
        return None if is_being_overwritten else held.overwritten

    def _with_point(
        self, member: Member, videos: Videos, record: CheckpointRecord, run: Run
    ) -> Assessment | None:
        """None if the run's verdicts are not those that this command is after."""
        remarks = record.findings
        if videos.absent:
            return Assessment(member, videos, run, remarks=remarks)
        if record.overwrite == "due" and videos.gap is None:
            return None
        same_sample = record.protocol == self.protocol.digest
        if same_sample and self._is_unchanged(record, videos):
            due = videos.gap is None and self._has_loose_ends(run)
            return Assessment(member, videos, run, due=due, remarks=remarks)
        # Its own sample's point stands while another sample is not asked for, or lacks videos.
        lacks_videos = isinstance(videos.gap, VideosLacking | VideosDeleted | StillGenerating)
        is_asked_for = same_sample or member.named
        if is_asked_for and not lacks_videos:
            return None
        deleted = self.inspector.deleted_since(run, videos)
        if deleted is None:
            return None
        if deleted:
            remarks.append(JudgedVideosDeleted(deleted, self.places.name(member.checkpoint.folder)))
        return Assessment(member, videos, run, remarks=remarks)

    def _without_point(self, member: Member, videos: Videos, record: CheckpointRecord | None) -> Assessment:
        folder = member.checkpoint.folder
        settled = self.settling.has_settled(folder, videos)
        if videos.gap:
            return self._with_gap(member, videos, videos.gap, tracked=record is not None)
        if record and record.protocol == self.protocol.digest and self._is_unchanged(record, videos):
            return Assessment(member, videos, gap=CurveGap(record.gap or NotJudgedYet()), due=True)
        if settled or self.inspector.match_manifest(folder, videos):
            return Assessment(member, videos, gap=CurveGap(NotJudgedYet()), due=True)
        return Assessment(member, videos, gap=CurveGap(VideosUnsettled()))

    def _with_gap(self, member: Member, videos: Videos, cause: CurveGapCause, *, tracked: bool) -> Assessment:
        leftover = self.places.name(member.run_folder) if tracked and videos.absent else None
        return Assessment(member, videos, gap=CurveGap(cause, leftover=leftover))

    def _is_unchanged(self, record: CheckpointRecord, videos: Videos) -> bool:
        return record.videos == judging_stamp(videos, self.settings)

    def _has_loose_ends(self, run: Run) -> bool:
        """A vote in doubt, a diagnosis that is lacking, or a hiding that the judge may not have seen."""
        shows_hidings = self.settings.judge_settings.fps is None
        if shows_hidings and any(judging.usual_frames_only for judging in run.judgings):
            return True
        results = [result for judging in run.judgings for result in judging.results.values()]
        return any(
            result.warning or (self.settings.diagnose and result.diagnosis_error) for result in results
        )
