"""Keeping a curve: each pass finds the checkpoints, judges those that are new or changed, and writes it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from stevo_plugin.benchmark.dataset import ensure_tasks
from stevo_plugin.benchmark.submission import with_scene_aliases
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.clock import Clock
from stevo_plugin.errors import SetupError
from stevo_plugin.evaluation.ending import Ending
from stevo_plugin.evaluation.judge_checks import require_setup
from stevo_plugin.evaluation.progress import Say
from stevo_plugin.evaluation.settings import Settings
from stevo_plugin.reporting.curve_findings import curve_problem_text
from stevo_plugin.reporting.curve_gaps import curve_gap_text
from stevo_plugin.runs.layout import CHECKPOINT_RECORD, SUMMARY
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.curve import Curve, TaskPool
from stevo_plugin.scoring.curve_findings import DiagnosesPending, PointFinding
from stevo_plugin.scoring.curve_gaps import (
    BudgetHeld,
    CannotBeJudged,
    CurveGap,
    CurveGapCause,
    ItemsWithoutVerdict,
    NotJudgedYet,
    VideosUnsettled,
)
from stevo_plugin.scoring.curve_points import Point, gap_in
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.text import counted
from stevo_plugin.tracking.assessment import Assessment, Assessor, Settling, judging_stamp
from stevo_plugin.tracking.curve_files import CurveFiles
from stevo_plugin.tracking.finder import CheckpointFinder
from stevo_plugin.tracking.held_verdicts import VerdictReader
from stevo_plugin.tracking.places import Places
from stevo_plugin.tracking.protocol import CurveJudges, CurveProtocol
from stevo_plugin.tracking.record import CheckpointRecord, read_records, verdicts_digest, write_record
from stevo_plugin.tracking.retries import Tries
from stevo_plugin.tracking.roster import Member, Roster, RosterMaker
from stevo_plugin.tracking.sessions import CheckpointSessions
from stevo_plugin.tracking.videos import VideoInspector
from stevo_plugin.voting.overwrite import Overwrite
from stevo_plugin.voting.store import VoteStore

_SECONDS_BETWEEN_WRITES = 10
_SECONDS_FOR_A_WRITER = 10


@dataclass(frozen=True)
class TrackOptions:
    outputs: Sequence[str]
    name: str
    watch: bool
    settle: float
    """For how many seconds videos that match no manifest must stay unchanged."""
    metric: str | None
    copy_videos: bool
    allow_other_models: bool


class Series:
    """`update` makes one pass over the checkpoints, and gives `publish` the curve whenever that changes."""

    def __init__(
        self,
        options: TrackOptions,
        settings: Settings,
        *,
        clock: Clock,
        say: Say,
        publish: Callable[[Curve], None],
        warn: Callable[[str], None],
    ) -> None:
        self.folder = settings.run_dir / options.name
        if (self.folder / SUMMARY).exists() or self.folder.is_file():
            raise SetupError(f"{self.folder} holds something else than a curve. Choose another --name.")
        settings = replace(settings, protocol=settings.protocol or "paper")
        self._options, self._settings, self._clock, self._publish = options, settings, clock, publish
        self._judges = CurveJudges(settings, options.metric)
        if options.watch and not settings.offline:  # a missing key would show only at the first checkpoint
            require_setup(self._judges.judges)
        ensure_tasks(settings.tasks, download=settings.download_tasks)
        tasks = load_tasks(settings.tasks, VoteStore(settings.store).scenes)
        self._places = places = Places(settings.started_in)
        self._protocol = CurveProtocol(settings, self._judges.ensembles, tasks)
        self._inspector = VideoInspector(settings, tasks)
        self._reader = VerdictReader(settings, self._judges, tasks)
        finder = CheckpointFinder(options.outputs, settings, with_scene_aliases(tasks))
        self._rosters = RosterMaker(self.folder, finder, self._reader, places, options.allow_other_models)
        settling = Settling(clock, options.settle, trust_file_times=not options.watch)
        self._assessor = Assessor(settings, self._protocol, self._inspector, self._reader, settling, places)
        self._files = CurveFiles(self.folder, warn, copy_videos=options.copy_videos)
        self.sessions = CheckpointSessions(settings, say, warn)
        self.curve: Curve | None = None

        self._roster = Roster([], [], [], [])
        self._records: dict[str, CheckpointRecord] = {}
        self._assessments: dict[str, Assessment] = {}
        self._tries: dict[str, Tries] = {}
        self._with_jobs: set[Path] = set()
        """The run folders that have a batch job still to collect."""
        self._points: dict[int, Point] = {}
        self._written: object = None
        self._written_at = 0.0

    def update(self) -> None:
        """The caller holds the curve's lock."""
        self._scan_when_settled()
        self._collect_idle_jobs()
        self._enrol()
        starts_overwrite = self._settings.overwrite and self.curve is None
        if starts_overwrite:
            self._plan_overwrite()
        self._write()
        try:
            self._judge_all()
            if starts_overwrite:  # checkpoints that share a video have overwritten each other's votes
                self._scan()
                self._judge_all()
        finally:
            self._write()

    def estimate(self) -> list[str]:
        """Nothing is judged, and the curve stays as it is."""
        self._scan_when_settled()
        afresh = self._to_overwrite() if self._settings.overwrite else []
        lines, due = [], []
        for name, each in self._assessments.items():
            if each.due or name in afresh:
                due.append(each.member)
            elif each.gap:
                lines.append(f"{name}: {curve_gap_text(each.gap)}")
        lines.append(f"To judge: {len(due)} of {counted(len(self._assessments), 'checkpoint')}.")
        return lines + self.sessions.estimate(due) if due else lines

    def _scan_when_settled(self) -> None:
        """A watch comes back anyway. A single pass waits a little for videos that have just changed."""
        settle, unsettled = self._options.settle, CurveGap(VideosUnsettled())
        deadline = self._clock.monotonic() + settle + _SECONDS_FOR_A_WRITER
        self._scan()
        while not self._options.watch and self._clock.monotonic() < deadline:
            if all(each.gap != unsettled for each in self._assessments.values()):
                return
            self._clock.sleep(min(settle / 4, 1))
            self._scan()

    def _scan(self) -> None:
        self._records = read_records(self.folder)
        self._reader.look_for_overwrites()
        self._roster = self._rosters.make(self._records, must_exist=not self._options.watch)
        if self._roster.problems and self.curve is None:
            raise SetupError("\n".join(map(curve_problem_text, self._roster.problems)))
        self._assessments = {}
        for member in self._roster.members:
            self._assess(member)

    def _assess(self, member: Member) -> Assessment:
        name = member.checkpoint.name
        assessment = self._assessor.assess(member, self._records.get(name))
        if name not in self._tries or self._tries[name].stamp != assessment.videos.stamp:
            self._tries[name] = Tries(assessment.videos.stamp)
        if assessment.gap and assessment.due and (refusal := self._tries[name].refusal):
            assessment = replace(assessment, gap=CurveGap(refusal))
        self._assessments[name] = assessment
        return assessment

    def _look_at_jobs(self) -> None:
        self._with_jobs = self.sessions.with_uncollected_jobs(
            [each.run_folder for each in self._roster.members]
        )

    def _collect_idle_jobs(self) -> None:
        """A session collects its own checkpoint's."""
        self._look_at_jobs()
        idle = {each.member.run_folder for each in self._assessments.values() if not each.due}
        if idle & self._with_jobs:
            self.sessions.collect(idle & self._with_jobs)
            self._look_at_jobs()

    def _enrol(self) -> None:
        """Give each new checkpoint a record, so that it stays a gap until it is judged."""
        for name, each in self._assessments.items():
            if name not in self._records and not each.checkpoint.empty:
                self._save(each.member, self._new_record(each.member))
        for folder in self._roster.abandoned:
            (folder / CHECKPOINT_RECORD).unlink(missing_ok=True)

    def _to_overwrite(self) -> list[str]:
        """While an overwrite is unfinished, the checkpoints that it has reached keep their new votes."""
        ready = [
            name for name, each in self._assessments.items() if each.member.named and not each.videos.gap
        ]
        stages = {name: self._records[name].overwrite for name in ready if name in self._records}
        if {"due", "begun"}.isdisjoint(stages.values()):
            return ready
        return [name for name in ready if stages.get(name) in (None, "due")]

    def _plan_overwrite(self) -> None:
        """In the records, so that a stop leaves gaps which any later command takes up."""
        for name in self._to_overwrite():
            member = self._assessments[name].member
            self._save(member, replace(self._records[name], overwrite="due", gap=None))
            self._assess(member)

    def _judge_all(self) -> None:
        """Those with a batch job come first, since the budget may wait for it."""
        members = sorted(self._roster.members, key=lambda member: member.run_folder not in self._with_jobs)
        for member in members:
            name = member.checkpoint.name
            # The checkpoints before it may have taken hours, so it is assessed again.
            if self._has_its_turn(self._assessments[name]) and self._assess(member).due:
                try:
                    self._judge(self._assessments[name])
                finally:
                    self._look_at_jobs()
                    self._assess(member)
                self._tries[name].note(self._assessments[name].status, self._clock.monotonic())
            if self._assessments[name].run:
                self._files.complete_report(member.run_folder, self._seeds_with(member))
            if self._clock.monotonic() - self._written_at >= _SECONDS_BETWEEN_WRITES:
                self._write()

    def _has_its_turn(self, assessment: Assessment) -> bool:
        if not assessment.due or self.sessions.halted:
            return False
        tries, now = self._tries[assessment.checkpoint.name], self._clock.monotonic()
        if assessment.member.run_folder in self._with_jobs or assessment.status == "pending":
            return tries.may_try("pending", now)
        was_judged = tries.tried_at is not None and self._held_verdicts_were_overwritten(assessment.member)
        return (was_judged or tries.may_try(assessment.status, now)) and not self._budget_is_held()

    def _held_verdicts_were_overwritten(self, member: Member) -> bool:
        record = self._records.get(member.checkpoint.name)
        return record is not None and self._reader.read(member.run_folder, record).overwritten is not None

    def _budget_is_held(self) -> bool:
        """So that the budget finishes some checkpoints, and does not go on the first round of them all."""
        return self._settings.budget is not None and not self._settings.offline and bool(self._with_jobs)

    def _judge(self, assessment: Assessment) -> None:
        member, videos = assessment.member, assessment.videos
        earlier = self._records.get(member.checkpoint.name)
        stage = earlier.overwrite if earlier else None
        unlike_manifest = self._inspector.differing_from_manifest(member.checkpoint.folder, videos)
        ending = self.sessions.judge(member, overwrite=stage == "due")
        if not isinstance(ending, Ending):
            self._tries[member.checkpoint.name].refusal = ending
            return
        self._reader.look_for_overwrites()
        record = replace(
            self._new_record(member),
            videos=judging_stamp(videos, self._settings),
            tasks=[case.id for case in videos.cases],
            unlike_manifest=list(unlike_manifest),
        )
        run = record.part_on_curve(ending.runs[0], self._settings.criteria) if ending.runs else None
        gap = self._gap_after(member, ending, run)
        if stage in ("due", "begun"):
            stage = "begun" if gap and Overwrite.unfinished(VoteStore(self._settings.store)) else "done"
        verdicts = verdicts_digest(run) if run and not gap else None
        self._save(member, replace(record, gap=gap, verdicts=verdicts, overwrite=stage))
        self._files.write_report(member.run_folder, self._seeds_with(member))

    def _seeds_with(self, member: Member) -> list[Path]:
        """Its run folder, among those of its step that have their verdicts."""
        return [
            each.member.run_folder
            for each in self._assessments.values()
            if each.checkpoint.step == member.checkpoint.step and (each.run or each.member == member)
        ]

    def _gap_after(self, member: Member, ending: Ending, run: Run | None) -> CurveGapCause | None:
        folders = member.checkpoint.folder, member.run_folder
        if run is None:
            return CannotBeJudged(self._places.in_message(f"It is incomplete: {ending.unfinished}", *folders))
        gap = gap_in(AnswerTable([run]), self._judges.metrics)
        if isinstance(gap, ItemsWithoutVerdict) and gap.error:
            return replace(gap, error=self._places.in_message(gap.error, *folders))
        return gap

    def _new_record(self, member: Member) -> CheckpointRecord:
        return CheckpointRecord.of(
            member.checkpoint, member.run_folder, self._protocol.digest, self._protocol.sample
        )

    def _save(self, member: Member, record: CheckpointRecord) -> None:
        write_record(member.run_folder, record)
        self._records[member.checkpoint.name] = record

    def _write(self) -> None:
        """Only if something has changed, since a watch comes here every few seconds."""
        self._written_at = self._clock.monotonic()
        by_step = groupby(self._assessments.values(), key=lambda each: each.checkpoint.step)
        self._points = {step: self._point(step, list(seeds)) for step, seeds in by_step}
        points, roster = list(self._points.values()), self._roster
        reported = self._files.reported([member.run_folder for member in roster.members])
        content = points, reported, roster.problems, roster.remarks
        if content == self._written:
            return
        self.curve = Curve(
            self.folder.name,
            points,
            self._judges.metrics,
            judges=[judge.name for judge in self._judges.judges],
            screening=self._judges.screening,
            protocol=self._protocol.digest,
            problems=roster.problems,
            remarks=roster.remarks,
            pool=self._task_pool(),
        )
        self._files.write_curve(self.curve)
        self._written = content
        self._publish(self.curve)

    def _task_pool(self) -> TaskPool | None:
        for name, each in self._assessments.items():
            if each.run:
                return self._reader.read(each.member.run_folder, self._records[name]).pool
        return None

    def _point(self, step: int, seeds: Sequence[Assessment]) -> Point:
        folders = [each.member.run_folder for each in seeds]
        gap = self._first_gap(seeds)
        runs = [] if gap else [each.run for each in seeds if each.run]
        remarks = [] if gap else list(self._remarks(seeds))
        known = self._points.get(step)
        same_runs = known and [id(run) for run in known.runs] == [id(run) for run in runs]
        if known and same_runs and (known.folders, known.gap, known.remarks) == (folders, gap, remarks):
            return known  # with the figures that it has worked out
        return Point(step, folders, runs, gap, remarks)

    def _first_gap(self, seeds: Sequence[Assessment]) -> CurveGap | None:
        for each in seeds:
            if gap := each.gap:
                if gap.cause == NotJudgedYet() and self._budget_is_held():
                    gap = CurveGap(BudgetHeld())
                return replace(gap, seed=each.checkpoint.seed) if len(seeds) > 1 else gap
        return None

    def _remarks(self, seeds: Sequence[Assessment]) -> Iterator[PointFinding]:
        for each in seeds:
            yield from each.remarks
            if self._settings.diagnose and each.member.run_folder in self._with_jobs:
                yield DiagnosesPending()
