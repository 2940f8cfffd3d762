"""Judging a curve's checkpoints one after another, on one budget."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from stevo_plugin.digests import file_stamp
from stevo_plugin.errors import FolderInUse, SetupError
from stevo_plugin.evaluation.ending import Ending
from stevo_plugin.evaluation.job import Job, load_job, run_in_store
from stevo_plugin.evaluation.progress import Say
from stevo_plugin.evaluation.recorder import update_of
from stevo_plugin.evaluation.session import estimate_job, run_session
from stevo_plugin.evaluation.settings import Settings, new_ensembles
from stevo_plugin.judges.prices import Prices
from stevo_plugin.reporting.batches import batch_warning_text
from stevo_plugin.reporting.session_ending import ending_text
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.layout import REPORT, SUMMARY
from stevo_plugin.runs.session_findings import BatchTrouble, WeightsUnproven
from stevo_plugin.scoring.curve_gaps import CannotBeJudged, CurveGapCause, RunFolderTaken
from stevo_plugin.tracking.places import Places
from stevo_plugin.tracking.roster import Member
from stevo_plugin.voting.batch_driver import collect_jobs
from stevo_plugin.voting.batch_jobs import JobLog
from stevo_plugin.voting.batch_planner import BatchOptions
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.voting.shelter import VotesNotStored
from stevo_plugin.voting.store import VoteStore
from stevo_plugin.voting.usage import Budget, Usage


class CheckpointSessions:
    def __init__(self, settings: Settings, say: Say, warn: Callable[[str], None]) -> None:
        self._settings, self._say, self._warn = settings, say, warn
        self._places = Places(settings.started_in)
        self._budget = None if settings.budget is None else Budget(settings.budget)
        self.usage = Usage()
        self.halted: str | None = None
        """Why no more calls are made."""

    def judge(self, member: Member, *, overwrite: bool) -> Ending | CurveGapCause:
        """A gap where this checkpoint alone is refused."""
        folder = member.run_folder
        try:
            job = self._job(member, overwrite=overwrite)
            update_of(job, job.targets[0], MediaCache(self._settings.store)).preview()
        except FolderInUse:
            return RunFolderTaken(self._places.name(folder))
        except SetupError as error:
            return CannotBeJudged(self._places.in_message(error, member.checkpoint.folder, folder))
        self._say([f"stevo: judging step {member.checkpoint.step}"])
        summary_before = file_stamp(folder / SUMMARY)
        try:
            # A judge's connections end with its session.
            ending = run_session(job, None, new_ensembles(self._settings), say=self._say, budget=self._budget)
        except KeyboardInterrupt:
            if file_stamp(folder / SUMMARY) != summary_before:
                self.usage += load_run(folder, check=False).latest_usage
            raise
        finally:
            if file_stamp(folder / SUMMARY) != summary_before:
                (folder / REPORT).unlink(missing_ok=True)
        self.usage += ending.usage
        self.halted = self.halted or ending.halted
        for finding in ending.findings:
            if isinstance(finding, BatchTrouble | VotesNotStored | WeightsUnproven):
                self._warn(ending_text(finding))
        return ending

    def estimate(self, members: Sequence[Member]) -> list[str]:
        overwrite = self._settings.overwrite
        targets = tuple(self._job(member, overwrite=overwrite).targets[0] for member in members)
        job, ensembles = Job(self._settings, targets), new_ensembles(self._settings)
        if overwrite:  # only a session knows which stored votes would no longer count
            return run_session(job, None, ensembles).estimate
        return estimate_job(job, ensembles).lines()

    def with_uncollected_jobs(self, run_folders: Collection[Path]) -> set[Path]:
        """Those that have a batch job which is out, or whose usage no command has counted."""
        jobs = JobLog(VoteStore(self._settings.store)).jobs
        runs = {run for job in jobs if not job.has("counted") for run in job.runs}
        if not runs:  # the usual case, in which resolving every folder after each checkpoint is wasted
            return set()
        return {folder for folder in run_folders if self._name_in_store(folder) in runs}

    def collect(self, run_folders: Collection[Path]) -> None:
        """For checkpoints that get no session, as when their videos were pruned."""
        if not run_folders or self._settings.offline:
            return
        options = BatchOptions([self._name_in_store(folder) for folder in run_folders])
        collected = collect_jobs(
            self._settings.store, Prices.load(self._settings.prices), options, self._budget
        )
        self.usage += collected.usage
        for warning in collected.warnings:
            self._warn(batch_warning_text(warning))
        for problem in collected.problems:
            self._warn(f"A batch job was not collected: {problem}")

    def _job(self, member: Member, *, overwrite: bool) -> Job:
        settings = replace(self._settings, outputs=(member.checkpoint.folder,), overwrite=overwrite)
        return load_job(replace(settings, run_dir=member.run_folder.parent, run_name=member.run_folder.name))

    def _name_in_store(self, run_folder: Path) -> str:
        return run_in_store(run_folder, self._settings.store)
