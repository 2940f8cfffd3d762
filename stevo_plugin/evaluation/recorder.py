"""Keeping the run folders: what was selected, what has reported, and the summary and gate that follow."""

import os
import shutil
from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace

from stevo_plugin.benchmark.dataset import dataset_revision
from stevo_plugin.benchmark.manifest import read_generator
from stevo_plugin.errors import ExitCode, SetupError, StorageError, VideoError
from stevo_plugin.evaluation.job import ItemKey, Job, RunTarget
from stevo_plugin.evaluation.messages import Plan, PriorResults
from stevo_plugin.evaluation.vote_lookup import (
    OverwritePlan,
    VoteFinder,
    plan_overwrites,
    released_marker_of,
)
from stevo_plugin.gate.decision import evaluate_gate
from stevo_plugin.gate.result import GateResult
from stevo_plugin.gate.scope import check_gate
from stevo_plugin.gate.spec import GateSpec
from stevo_plugin.recording.update import Preview, RunUpdate, has_voted
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.layout import final_frame_path, report_name, task_folder, write_report
from stevo_plugin.runs.reference import stub_of
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import Run, one_picture_notice
from stevo_plugin.scoring.exports import write_rows
from stevo_plugin.storage import json_bytes, staged, write_once
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.voting.store import Vote
from stevo_plugin.voting.usage import Usage


@dataclass
class Ending:
    """How a session ended."""

    runs: list[Run] = field(default_factory=list)
    results: dict[str, Result] = field(default_factory=dict)
    """By item id, for this session's items."""
    unfinished: str | None = None
    """Why some selected items have no result."""
    gate: GateResult | None = None
    usage: Usage = field(default_factory=Usage)
    halted: str | None = None
    """Why no more calls were made, unless the user stopped the run."""
    jobs: str | None = None
    """The batch jobs that the run leaves running, in words."""
    batch_warnings: list[str] = field(default_factory=list)
    estimate: list[str] = field(default_factory=list)

    @property
    def pending(self) -> int:
        return sum(result.status == "pending" for result in self.results.values())

    def exit_code(self, *, allow_failures: bool) -> ExitCode:
        statuses = {result.status for result in self.results.values()}
        if self.unfinished or "pending" in statuses:
            return ExitCode.INCOMPLETE
        if self.gate:
            return self.gate.exit_code
        if "error" in statuses:
            return ExitCode.INCOMPLETE
        return ExitCode.FAILED if "failed" in statuses and not allow_failures else ExitCode.OK


class RunRecorder:
    """`review` a plan without writing, `open` the run folders, `enter` each result, and `close`."""

    def __init__(self, job: Job, media: MediaCache, gate: GateSpec | None) -> None:
        self.job, self._media, self._gate = job, media, gate
        self.plan: Plan | None = None
        self.opened = False
        self.reported: set[ItemKey] = set()
        self.overwrites = OverwritePlan()
        self._prior: PriorResults | None = None
        self._adopted: dict[str, Vote] = {}
        self._previews: list[Preview] = []
        self._results: dict[ItemKey, Result] = {}
        self._lost: list[ItemKey] = []

    def review(self, plan: Plan) -> PriorResults:
        if self._prior is None:
            self._prior = self._review(plan)
            self.plan = plan
        elif plan != self.plan:
            raise SetupError(
                "The workers selected different items or judges. Make conftest.py deterministic."
            )
        return self._prior

    def open(self) -> int:
        """Drop stale verdicts and the last gate before any call, so that a killed run leaves neither behind.

        Returns how many results were stale.
        """
        assert self.plan is not None
        self.job, overwrites = self.job.accepted(), self.overwrites
        going = (
            self.plan.items.keys() - self.plan.skipped if self.job.settings.overwrite else overwrites.waiting
        )
        for number, (update, preview) in enumerate(
            zip(self._updates(self.plan), self._previews, strict=True)
        ):
            dropped = [
                (k.task_id, k.criterion)
                for k in going
                if k.target == number and k.criterion in self.plan.ensembles
            ]
            if preview.outdated or dropped:
                with update.editing(overwritten=dropped):
                    pass
        # After the folders, so that no summary outlives its votes.
        for overwrite in overwrites.overwrites:
            overwrite.begin()
        if self.job.settings.overwrite:
            released_marker_of(VoteFinder(self.job, self.plan, self._media)).unlink(missing_ok=True)
        self.opened = True
        return sum(preview.dropped for preview in self._previews)

    def enter(self, key: ItemKey, result: Result) -> None:
        self._results[key] = result

    def enter_error(self, key: ItemKey, reason: str) -> None:
        """For an error outside the judging, such as in a user's fixture."""
        result = self._results.get(key) or Result(self.job.settings.criterion(key.criterion))
        if not result.error:
            self._results[key] = result.with_error(reason)

    def enter_lost(self, key: ItemKey) -> None:
        self._lost.append(key)

    def close(self, usage: Mapping[int, Usage]) -> Ending:
        assert self.plan is not None
        plan, ending = self.plan, Ending(unfinished=self._unfinished(self.plan))
        with ExitStack() as held:
            runs = ending.runs = [
                held.enter_context(each.editing(closing=True)) for each in self._updates(plan)
            ]
            for key, item_id in plan.items.items():
                if key in self._results and key.criterion in plan.ensembles:
                    ending.results[item_id] = self._record(runs[key.target], key, self._results[key])
            for number, (run, target) in enumerate(zip(runs, self.job.targets, strict=True)):
                run.latest_usage = usage.get(number, Usage())
                run.usage += run.latest_usage
                run.input_notices += [notice.split(" To start")[0] for notice in self.overwrites.notices]
                run.input_notices += one_picture_notice(
                    [task.id for task in run.expected if self._media.is_one_picture(task.video_sha256)]
                )
                self._note_shard(run, target)
            if self._gate:
                ending.gate = evaluate_gate(self._gate, runs, _selection(plan), unfinished=ending.unfinished)
            for run in runs:
                run.gate = ending.gate.to_json() if ending.gate else None
                # A second judge that never answered does not take the scores from one that did.
                run.judgings.sort(key=has_voted)
                self._place_last_frames(run)
                write_rows(run)
        self._finish_overwrites(decided=ending.gate is not None and ending.gate.status != "incomplete")
        return ending

    def _review(self, plan: Plan) -> PriorResults:
        settings, finder = self.job.settings, VoteFinder(self.job, plan, self._media)
        baselines = self._gate.baselines if self._gate else ()
        self._adopted = {key: each for run in reversed(baselines) for key, each in run.predictions.items()}
        if settings.predictions:
            self._adopted |= finder.predictions_of(load_run(settings.predictions))
        self._previews = [update.preview() for update in self._updates(plan)]
        runs = [preview.run for preview in self._previews]
        imported = {
            key: result.paid
            for key in (() if settings.overwrite else plan.items)
            if (result := runs[key.target].results(key.task_id).get(key.criterion)) and result.imported
        }
        if self._gate and imported:
            raise SetupError(
                f"The run folder holds {len(imported)} verdicts that the reference cast, for videos that it "
                "did not fingerprint. To gate these videos, add --stevo-overwrite or --stevo-run-name."
            )
        if self._gate and plan.items:
            check_gate(self._gate, runs, _selection(plan))
        self.overwrites = plan_overwrites(finder, runs)
        predictions = {number: dict(run.predictions) for number, run in enumerate(runs)}
        imported = {key: result for key, result in imported.items() if key not in self.overwrites.waiting}
        return PriorResults(predictions, imported, self.overwrites.void)

    def _updates(self, plan: Plan) -> list[RunUpdate]:
        settings = self.job.settings
        extra = {name: each for name, each in settings.extra_criteria.items() if name in plan.ensembles}
        return [
            replace(
                update_of(self.job, target, self._media),
                ensembles=plan.ensembles,
                extra_criteria=extra,
                predictions=self._adopted,
                overwrite=settings.overwrite,
            )
            for target in self.job.targets
        ]

    def _record(self, run: Run, key: ItemKey, result: Result) -> Result:
        """Returns the result as it now stands in the folder."""
        judging, task = run.active[key.criterion], run.tasks.get(key.task_id)
        earlier = judging.results.get(key.task_id)
        if result.imported and not (earlier and earlier.imported):
            changed = "Its video or its imported verdict changed during the run. Run again."
            return Result(result.criterion, error=changed)
        if task is not None and not result.imported:
            present = self._media.digest(task.video)
            task.listed, task.video_sha256 = True, present or task.video_sha256
            if result.video_sha256 not in (None, present):
                result = Result(result.criterion, error=f"{task.video} changed during the run. Run again.")
        if result.prediction and result.predicted:
            run.predictions[result.prediction] = result.predicted
        result = judging.results[key.task_id] = result.after(earlier)
        if result.report is not None:
            write_report(run, judging, key.task_id, result.report)
        return result

    def _note_shard(self, run: Run, target: RunTarget) -> None:
        if (shard := self.job.settings.shard) is None:
            run.shards, run.shard_videos = [], {}
            return
        videos = {c.id: digest for c in target.submission.cases if (digest := self._media.digest(c.video))}
        # The parts that this folder judged of other videos have lost their verdicts.
        same = all(videos.get(task_id, digest) == digest for task_id, digest in run.shard_videos.items())
        run.shards = sorted({*(run.shards if same else ()), f"{shard[0]}/{shard[1]}"})
        run.shard_videos = videos

    def _finish_overwrites(self, *, decided: bool) -> None:
        """An item is done once it has its verdicts, or if its video cannot be judged at all.

        A gate that has decided in spite of its gaps ends them all. Otherwise one video that a judge always
        blocks would turn every later overwrite into a rerun of that item.
        """
        done = {
            digest
            for key, digest in self.overwrites.waiting.items()
            if decided or ((result := self._results.get(key)) and result.finished) or self._is_broken(key)
        }
        for overwrite in self.overwrites.overwrites:
            overwrite.mark_done(done)

    def _is_broken(self, key: ItemKey) -> bool:
        video = self.job.case(key).video
        with suppress(VideoError):
            return not (video and self._media.video(video))
        return True

    def _unfinished(self, plan: Plan) -> str | None:
        silent = plan.items.keys() - self.reported - set(self._lost)
        reasons = [f"a worker died on {plan.items[key]}" for key in self._lost[:1]]
        reasons += [f"{len(silent)} of {len(plan.items)} selected items never reported"] * bool(silent)
        return ", and ".join(reasons) or None

    def _place_last_frames(self, run: Run) -> None:
        """`final_frame.png` is a by-product of the video's check. No judge sees it, and it may be absent."""
        for task in run.tasks.values():
            if (
                task.video_sha256 is None
                or not (source := self._media.last_frame(task.video_sha256)).exists()
            ):
                continue
            target = final_frame_path(run.folder, task.id)
            if target.exists() and target.stat().st_size == source.stat().st_size:
                continue
            with suppress(StorageError), staged(target) as temporary:
                try:
                    os.link(source, temporary)
                except OSError:
                    shutil.copyfile(source, temporary)
                temporary.replace(target)


def _selection(plan: Plan) -> dict[str, frozenset[str]]:
    criteria: dict[str, set[str]] = defaultdict(set)
    # A criterion whose every item is marked to be skipped has no judge, so older verdicts must not stand in.
    for key in (key for key in plan.items if key.criterion in plan.ensembles):
        criteria[key.task_id].add(key.criterion)
    return {task_id: frozenset(names) for task_id, names in criteria.items()}


def update_of(job: Job, target: RunTarget, media: MediaCache) -> RunUpdate:
    """What the job brings to a run folder, whoever judges."""
    return RunUpdate(
        target.folder,
        target.submission,
        media.digest,
        job.settings.protocol,
        dataset_revision=dataset_revision(job.settings.tasks),
        generator=read_generator(target.submission.folder),
        sample=target.sample,
    )


def open_for_labelling(job: Job) -> tuple[int, list[str]]:
    """List the job's videos in their run folder, with stub reports. Returns how many, and the problems."""
    media = MediaCache(job.settings.store)
    try:
        update_of(job, job.targets[0], media).preview()
    except SetupError:
        job.discard_downloads()
        raise
    [target] = job.accepted().targets
    cases = [case for case in target.cases.values() if not case.missing]
    digests = {case.id: media.digest(case.video) for case in cases if not case.problem}
    ready = [case for case in cases if digests.get(case.id)]
    with update_of(job, target, media).editing() as run:
        for case in ready:
            run.tasks[case.id].listed, run.tasks[case.id].video_sha256 = True, digests[case.id]
            for name in run.protocol.criteria:
                stub = json_bytes(stub_of(case, name, job.settings.started_in))
                write_once(task_folder(target.folder, case.id) / report_name(run.criteria[name]), stub)
    problems = [
        f"{case.id}: {case.problem or f'{case.video} is absent. Restore it, or correct the map.'}"
        for case in cases
        if not digests.get(case.id)
    ]
    return len(ready), problems
