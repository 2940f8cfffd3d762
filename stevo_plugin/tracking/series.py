"""Keeping a curve's folder: judging the checkpoints that are new or changed, and writing the curve.

Each run folder has a record of the videos and settings that its verdicts are about. A point stands only
while that record matches, so a change or a kill leaves a gap and never an old score.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from stevo_plugin.benchmark.dataset import ensure_tasks
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.clock import Clock
from stevo_plugin.digests import Stamp, file_stamp, json_sha256
from stevo_plugin.errors import SetupError, StevoError
from stevo_plugin.evaluation.job import Job, load_job, run_in_store
from stevo_plugin.evaluation.progress import Say
from stevo_plugin.evaluation.recorder import update_of
from stevo_plugin.evaluation.session import estimate_job, run_session
from stevo_plugin.evaluation.settings import EnsembleFactory, Settings
from stevo_plugin.judges.batches import is_batched
from stevo_plugin.judges.prices import Prices
from stevo_plugin.recording.update import has_voted
from stevo_plugin.reporting.batches import batch_warning_text
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.layout import REPORT, SUMMARY
from stevo_plugin.runs.reference import slug_of
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.trend import Curve, CurveGap, Point
from stevo_plugin.storage import write_bytes
from stevo_plugin.text import counted
from stevo_plugin.tracking.checkpoints import (
    RECORD,
    Checkpoint,
    CheckpointFinder,
    CheckpointRecord,
    Videos,
    answered_metrics,
    clashes,
    gap_after,
    protocol_digest,
    verdicts_digest,
    without_redundant_empty,
)
from stevo_plugin.voting.batch_driver import BatchOptions, collect_jobs
from stevo_plugin.voting.batch_jobs import BatchJob, JobLog
from stevo_plugin.voting.ensemble import Ensemble
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.voting.store import VoteStore
from stevo_plugin.voting.usage import Usage, dollars
from stevo_plugin.web.report.build import build_report
from stevo_plugin.web.trend import render_trend

TREND_CSV, TREND_PAGE = "trend.csv", "trend.html"
_SECONDS_BETWEEN_WRITES = 10
_SECONDS_BETWEEN_TRIES = {"pending": 60, "waiting": 60, "failed": 600}
_MOST_TRIES = 3
_SECONDS_FOR_A_WRITER = 10
_NOT_YET = CurveGap("waiting", "It has not been judged yet.")
_UNSETTLED = CurveGap("generating", "Its videos may still be being written.")


class _Assessment(NamedTuple):
    """A checkpoint has its verdicts, or a gap. `due` are the videos to judge, if they are ready."""

    checkpoint: Checkpoint
    run: Run | None = None
    gap: CurveGap | None = None
    due: Videos | None = None

    @property
    def status(self) -> str:
        return self.gap.status if self.gap else "judged"


@dataclass
class _Tries:
    """Since when a checkpoint has had its present videos, and this command's tries at judging them."""

    stamp: str | None
    since: float
    tried_at: float | None = None
    failures: int = 0
    refusal: CurveGap | None = None
    """Why their run folder cannot take them."""

    def is_due(self, status: str, now: float) -> bool:
        if self.tried_at is None:
            return True
        wait = _SECONDS_BETWEEN_TRIES.get(status)
        return wait is not None and now - self.tried_at >= wait and self.failures < _MOST_TRIES


class Series:
    """`update` makes one pass over the checkpoints. Videos must match a manifest, or `settle` first."""

    def __init__(
        self,
        patterns: Sequence[str],
        name: str,
        settings: Settings,
        *,
        clock: Clock,
        say: Say,
        publish: Callable[[Curve], None],
        warn: Callable[[str], None],
        settle: float,
        watch: bool,
    ) -> None:
        self.folder = settings.run_dir / name
        if (self.folder / SUMMARY).exists() or self.folder.is_file():
            raise SetupError(f"{self.folder} holds something else than a curve. Choose another --name.")
        self.curve: Curve | None = None
        self.usage = Usage()
        self.halted: str | None = None
        """Why no more calls are made."""
        self._settings = settings = replace(settings, protocol=settings.protocol or "paper")
        self._clock, self._say, self._publish, self._settle = clock, say, publish, settle
        self._warn, self._watch = warn, watch
        self._ensembles = ensembles = self._new_ensembles()
        self._judges = list({j.name: j for each in ensembles.values() for j in each.judges}.values())
        if watch and not settings.offline:  # a missing key would otherwise show only at the first checkpoint
            for missing in filter(None, (judge.missing_setup() for judge in self._judges)):
                raise SetupError(missing)
        self._metrics = answered_metrics(settings, ensembles)
        ensure_tasks(settings.tasks, download=settings.download_tasks)
        tasks = load_tasks(settings.tasks)
        self._finder = CheckpointFinder(patterns, settings, tasks)
        self._protocol = protocol_digest(settings, ensembles, list(tasks.values()))
        self._records: dict[str, CheckpointRecord] = {}
        self._runs: dict[str, tuple[Stamp | None, CheckpointRecord, Run | None]] = {}
        self._tries: dict[str, _Tries] = {}
        self._assessments: dict[str, _Assessment] = {}
        self._points: dict[int, Point] = {}
        self._named: set[Path] = set()
        self._replaced: set[str] = set()
        """The checkpoints whose folders now hold another step."""
        self._spent: dict[str, float] = {}
        """By checkpoint, the dollars that this command has spent."""
        self._orphaned_jobs_out = False
        self._problems: list[str] = []
        self._written: object = None
        self._written_at = 0.0

    def update(self) -> None:
        """The caller holds the curve's lock."""
        self._scan_when_settled()
        self._collect_orphaned_jobs()
        for name, (checkpoint, *_) in self._assessments.items():
            if name not in self._records and self._finder.holds_outputs(checkpoint.folder):
                folder = self.folder / name
                self._save(folder, CheckpointRecord.of(checkpoint, folder, self._protocol))
        for name in self._replaced - self._assessments.keys():  # it was never judged
            (self.folder / name / RECORD).unlink(missing_ok=True)
        self._write()
        try:
            for name in dict.fromkeys([*self._pending(), *self._assessments]):
                if self._assessments[name].due and not self.halted:
                    self._judge_if_due(name)
                if self._clock.monotonic() - self._written_at >= _SECONDS_BETWEEN_WRITES:
                    self._write()
        finally:
            self._write()

    def estimate(self) -> list[str]:
        """Nothing is judged, and the curve stays as it is."""
        self._scan_when_settled()
        due = [each.checkpoint for each in self._assessments.values() if each.due]
        lines = [
            f"{name}: {each.gap.reason}"
            for name, each in self._assessments.items()
            if each.gap and not each.due
        ]
        lines.append(f"To judge: {len(due)} of {counted(len(self._assessments), 'checkpoint')}.")
        if not due:
            return lines
        targets = tuple(self._job(checkpoint).targets[0] for checkpoint in due)
        return [*lines, *estimate_job(Job(self._settings, targets), self._ensembles).lines()]

    def _scan_when_settled(self) -> None:
        """A watch comes back anyway. A single pass waits a little for videos that have just changed."""
        deadline = self._clock.monotonic() + self._settle + _SECONDS_FOR_A_WRITER
        self._scan()
        while not self._watch and self._clock.monotonic() < deadline:
            if all(each.gap != _UNSETTLED for each in self._assessments.values()):
                return
            self._clock.sleep(min(self._settle / 4, 1))
            self._scan()

    def _scan(self) -> None:
        """Find the checkpoints, both those named and those tracked before, and assess each."""
        named, problems = self._finder.find(must_exist=not self._watch)
        self._named = {checkpoint.folder for checkpoint in named}
        self._records = {
            path.parent.name: CheckpointRecord.read(path) for path in self.folder.glob(f"*/{RECORD}")
        }
        earlier = {name: record.checkpoint(self.folder / name) for name, record in self._records.items()}
        now = {each.folder: each for each in named}
        for folder in {each.folder for each in earlier.values() if each.folder.is_dir()} - now.keys():
            with suppress(SetupError):  # its manifest has gone with its videos
                now[folder] = self._finder.read(folder)
        now = {each.folder: each for each in without_redundant_empty(now.values(), earlier.values())}
        # Those that are on the curve come first, so that a newcomer cannot displace one.
        present = sorted(
            now.values(), key=lambda each: getattr(earlier.get(each.name), "folder", None) != each.folder
        )
        refused = dict(clashes(present))
        self._problems = list(dict.fromkeys([*problems, *refused.values()]))
        if self._problems and self.curve is None:
            raise SetupError("\n".join(self._problems))
        checkpoints = {each.name: each for each in present if each not in refused}
        # A folder such as `latest` can come to hold another step. The verdicts on the earlier one stay.
        self._replaced = {n for n, each in earlier.items() if each.folder in now and n not in checkpoints}
        for name, each in earlier.items():
            if name not in self._replaced or (self.folder / name / SUMMARY).exists():
                checkpoints.setdefault(name, each)
        ordered = sorted(checkpoints.values(), key=lambda each: (each.step, each.seed or 0))
        self._assessments = {each.name: self._assess(each) for each in ordered}

    def _assess(self, checkpoint: Checkpoint) -> _Assessment:
        name = checkpoint.name
        record = self._records.get(name)
        run = self._scored_run(name, record) if record else None
        if name in self._replaced:
            videos = Videos(gap=CurveGap("failed", f"{checkpoint.folder} holds another step."), absent=True)
        else:
            videos = self._finder.videos(checkpoint)
        drop = f"To take it off the curve, delete {self.folder / name}."
        same_protocol = record is not None and record.protocol == self._protocol
        if record and not same_protocol and (videos.absent or checkpoint.folder not in self._named):
            # Judging it again was not asked for, and would be paid for.
            fix = f"Its videos are gone. {drop}" if videos.absent else "Name its folder to judge it again."
            return _Assessment(
                checkpoint, gap=CurveGap("stale", f"It was tracked with other settings or tasks. {fix}")
            )
        unchanged = record is not None and same_protocol and record.videos == self._stamp(videos)
        if run and same_protocol and (videos.absent or unchanged):
            doubted = any(r.warning for judging in run.judgings for r in judging.results.values())
            again = not videos.absent and (doubted or not (run.folder / REPORT).exists())
            return _Assessment(checkpoint, run, due=videos if again else None)
        tries = self._tries_on(name, videos)
        if videos.gap:
            fix = f" {drop}" if record and videos.absent else ""
            return _Assessment(checkpoint, gap=CurveGap(videos.gap.status, videos.gap.reason + fix))
        fresh = self._clock.monotonic() - tries.since < self._settle
        if fresh and not unchanged and not self._finder.matches_manifest(checkpoint, videos):
            return _Assessment(checkpoint, gap=_UNSETTLED)
        known = tries.refusal or (record.gap if record and unchanged else None)
        return _Assessment(checkpoint, gap=known or _NOT_YET, due=videos)

    def _stamp(self, videos: Videos) -> str:
        """With the options that ask for more calls but change no verdict."""
        return json_sha256([videos.stamp, self._settings.all_votes, self._settings.diagnose])

    def _tries_on(self, name: str, videos: Videos) -> _Tries:
        if name not in self._tries or self._tries[name].stamp != videos.stamp:
            age = 0.0 if self._watch or name in self._tries else videos.age()
            self._tries[name] = _Tries(videos.stamp, self._clock.monotonic() - age)
        return self._tries[name]

    def _pending(self) -> list[str]:
        return [name for name, each in self._assessments.items() if each.due and each.status == "pending"]

    def _budget_is_held(self) -> bool:
        return self._settings.budget is not None and (self._orphaned_jobs_out or bool(self._pending()))

    def _batch_jobs(self, *names: str) -> list[BatchJob]:
        jobs = JobLog(VoteStore(self._settings.store)).jobs if names else []
        return [job for job in jobs if any(run in job.runs for run in self._runs_in_store(names))]

    def _runs_in_store(self, names: Sequence[str]) -> list[str]:
        return [run_in_store(self.folder / name, self._settings.store) for name in names]

    def _collect_orphaned_jobs(self) -> None:
        """No session collects the jobs of a pending checkpoint that cannot be judged, as when pruned."""
        idle = {n: self._records.get(n) for n, each in self._assessments.items() if not each.due}
        names = [n for n, record in idle.items() if record and record.gap and record.gap.status == "pending"]
        jobs = [] if self._settings.offline else self._batch_jobs(*names)
        if not all(job.has("cleaned") and job.has("counted") for job in jobs):
            prices, options = Prices.load(self._settings.prices), BatchOptions(self._runs_in_store(names))
            collected = collect_jobs(self._settings.store, prices, options)
            self.usage += collected.usage
            for warning in collected.warnings:
                self._warn(batch_warning_text(warning))
            for problem in collected.problems:
                self._warn(f"A batch job was not collected: {problem}")
        self._orphaned_jobs_out = not all(job.has("ended") for job in jobs)

    def _judge_if_due(self, name: str) -> None:
        checkpoint, _, _, videos = self._assessments[name]
        assert videos is not None
        tries, status = self._tries_on(name, videos), self._assessments[name].status
        if not tries.is_due(status, self._clock.monotonic()) or (
            status != "pending" and self._budget_is_held()
        ):
            return
        # The checkpoints before it may have taken hours.
        self._assessments[name] = assessment = self._assess(checkpoint)
        if assessment.due:
            try:
                self._judge(checkpoint, assessment.due)
            finally:
                self._assessments[name] = self._assess(checkpoint)
            tries.tried_at = self._clock.monotonic()
            tries.failures += self._assessments[name].status == "failed"

    def _judge(self, checkpoint: Checkpoint, videos: Videos) -> None:
        folder = self.folder / checkpoint.name
        try:
            job = self._job(checkpoint)
            update_of(job, job.targets[0], MediaCache(self._settings.store)).preview()
        except SetupError as error:  # of this checkpoint alone
            fix = f"Choose another --name, or delete {folder}."
            reason = str(error).replace("Give this run a folder of its own with --stevo-run-name.", fix)
            self._tries_on(checkpoint.name, videos).refusal = CurveGap("failed", reason)
            return
        notices = self._finder.manifest_notices(checkpoint, videos)
        self._say([f"stevo: judging step {checkpoint.step}"])
        before = file_stamp(folder / SUMMARY)
        try:
            ending = run_session(job, None, self._new_ensembles(), say=self._say)
        except KeyboardInterrupt:
            if file_stamp(folder / SUMMARY) != before:
                self.usage += load_run(folder, check=False).latest_usage
            raise
        finally:
            if file_stamp(folder / SUMMARY) != before:
                (folder / REPORT).unlink(missing_ok=True)
        self.usage += ending.usage
        self._spent[folder.name] = self._spent.get(folder.name, 0.0) + (ending.usage.cost_usd or 0.0)
        if ending.halted:
            self.halted = ending.halted
            if (budget := self._settings.budget) is not None:
                self.halted += f" All checkpoints have used {self.usage.cost_text} of {dollars(budget)}."
        record = CheckpointRecord.of(checkpoint, folder, self._protocol)
        record = replace(
            record, videos=self._stamp(videos), tasks=[c.id for c in videos.cases], notices=notices
        )
        run = record.scored_part(ending.runs[0], self._settings.criteria) if ending.runs else None
        gap = gap_after(ending, run, self._metrics)
        self._save(
            folder, replace(record, gap=gap, verdicts=verdicts_digest(run) if run and not gap else None)
        )
        try:
            build_report(folder)
        except StevoError as error:
            self._say([f"Warning: {checkpoint.name} has no report: {error}"])

    def _job(self, checkpoint: Checkpoint) -> Job:
        budget, spent = self._settings.budget, self.usage.cost_usd or 0.0
        if budget is not None and self._settings.wait is not None and all(map(is_batched, self._judges)):
            # The batch driver subtracts the earlier rounds of this checkpoint itself.
            notes = [
                job.read("spent") or 0 for job in self._batch_jobs(checkpoint.name) if job.has("counted")
            ]
            spent -= min(sum(notes), self._spent.get(checkpoint.name, 0.0))
        left = None if budget is None else max(0.0, budget - spent)
        settings = replace(self._settings, outputs=(checkpoint.folder,), budget=left)
        return load_job(replace(settings, run_dir=self.folder, run_name=checkpoint.name))

    def _new_ensembles(self) -> dict[str, Ensemble]:
        """A judge's connections end with its session."""
        factory = EnsembleFactory(self._settings)
        return {name: factory.ensemble(name) for name in self._settings.criteria}

    def _save(self, folder: Path, record: CheckpointRecord) -> None:
        record.write(folder / RECORD)
        self._records[folder.name] = record

    def _scored_run(self, name: str, record: CheckpointRecord) -> Run | None:
        """None unless the run folder still holds the verdicts that the record is about."""
        stamp = file_stamp(self.folder / name / SUMMARY)
        if self._runs.get(name, ())[:2] != (stamp, record):
            try:
                run = load_run(self.folder / name)
            except SetupError:  # judging it says why
                run = None
            if run:
                self._refuse_another_judge(run)
                run = record.scored_part(run, self._settings.criteria)
            self._runs[name] = stamp, record, run if run and verdicts_digest(run) == record.verdicts else None
        return self._runs[name][2]

    def _refuse_another_judge(self, run: Run) -> None:
        for judging in filter(has_voted, run.judgings):
            ensemble = self._ensembles.get(judging.criterion)
            slug = slug_of((j.provider, j.model) for j in (ensemble.judges if ensemble else self._judges))
            if slug != judging.slug and (ensemble or run.screening != self._judges[0].screening):
                raise SetupError(
                    f"The curve in {self.folder} is judged by {judging.slug}, not {slug}. Give the same "
                    "--judge as before, or choose another --name."
                )

    def _write(self) -> None:
        """Only if something has changed, since a watch comes here every few seconds."""
        self._written_at = self._clock.monotonic()
        by_step: dict[int, list[_Assessment]] = {}
        for each in self._assessments.values():
            by_step.setdefault(each.checkpoint.step, []).append(each)
        self._points = {step: self._point(step, seeds) for step, seeds in by_step.items()}
        points = list(self._points.values())
        reported = {f for point in points for f in point.folders if (f / REPORT).exists()}
        if self.curve is None or self._written != (points, reported, self._problems):
            self.curve = Curve(
                self.folder.name,
                points,
                self._metrics,
                judges=[judge.name for judge in self._judges],
                screening=self._judges[0].screening,
                protocol=self._protocol,
                problems=self._problems,
            )
            write_bytes(self.folder / TREND_CSV, self.curve.as_csv().encode(errors="replace"))
            write_bytes(self.folder / TREND_PAGE, render_trend(self.curve, reported))
            self._written = points, reported, self._problems
            self._publish(self.curve)

    def _point(self, step: int, seeds: Sequence[_Assessment]) -> Point:
        folders = [self.folder / each.checkpoint.name for each in seeds]
        gaps = [(each.checkpoint.seed, each.gap) for each in seeds if each.gap]
        seed, gap = gaps[0] if gaps else (None, None)
        if gap == _NOT_YET and self._budget_is_held():
            gap = CurveGap(
                "waiting", "What is left of the budget is known once the batch jobs are collected."
            )
        if gap and len(seeds) > 1:
            gap = CurveGap(gap.status, f"Seed {seed}: {gap.reason}")
        runs = [] if gap else [each.run for each in seeds if each.run]
        known = self._points.get(step)
        if known and (known.folders, known.gap, [*map(id, known.runs)]) == (folders, gap, [*map(id, runs)]):
            return known  # with the rates that it has worked out
        return Point(step, folders, runs, gap)
