"""Keeping the run folders: what was selected, what has reported, and the summary and gate that follow."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

from stevo_plugin.benchmark.dataset import dataset_revision
from stevo_plugin.benchmark.manifest import read_generator
from stevo_plugin.errors import SetupError, VideoError
from stevo_plugin.evaluation.ending import Ending, findings_in_results
from stevo_plugin.evaluation.job import ItemKey, Job, RunTarget
from stevo_plugin.evaluation.messages import Plan, PriorResults
from stevo_plugin.evaluation.overwrite_plan import OverwritePlan, finished_overwrites, plan_overwrites
from stevo_plugin.evaluation.predictions import copy_predictions, predictions_for, predictions_lent_by
from stevo_plugin.evaluation.vote_lookup import VoteFinder
from stevo_plugin.gate.spec import GateSpec
from stevo_plugin.recording.hidden_seconds import note_hidden_seconds
from stevo_plugin.recording.last_frames import place_last_frames
from stevo_plugin.recording.update import Preview, RunUpdate, absent_videos, has_voted, note_frames_checked
from stevo_plugin.reporting.exports import write_rows
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.input_findings import OnePicture
from stevo_plugin.runs.layout import write_report
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import Run
from stevo_plugin.runs.session_findings import ItemsUnreported, OpeningFinding, ResultsDropped
from stevo_plugin.runs.staleness import mark_stale, overwrites_of
from stevo_plugin.runs.summary_format import judge_names
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.voting.store import Vote, VoteStore
from stevo_plugin.voting.usage import Usage
from stevo_plugin.voting.weights import WeightsLog

# The gate loads NumPy, which every worker and every run with no gate would wait for.
if TYPE_CHECKING:
    from stevo_plugin.reporting.gate import GateReport

_ABSENT = "Its video is absent."


class RunRecorder:
    """`review` a plan without writing, `open` the run folders, `enter` each result, and `close`."""

    def __init__(self, job: Job, media: MediaCache, gate: GateSpec | None) -> None:
        self.job, self._media, self._gate = job, media, gate
        self.plan: Plan | None = None
        self.opened = False
        self.reported: set[ItemKey] = set()
        self._store = VoteStore(job.settings.store)
        self._finished_overwrites = finished_overwrites(self._store) if job.settings.overwrite else set()
        self._overwrites = OverwritePlan()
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

    def open(self) -> list[OpeningFinding]:
        """Before any call, drop outdated verdicts and the last gate, and note what is yet to be judged.

        However the command then ends, its folders pass for no more than they hold.
        """
        assert self.plan is not None
        self.job = self.job.accepted()
        for number, update in enumerate(self._updates(self.plan)):
            self._open_folder(update, self._previews[number], self.plan.running_in(number))
        # After the folders, so that no summary outlives its votes.
        for overwrite in self._overwrites.overwrites:
            overwrite.begin()
        self.opened = True
        findings: list[OpeningFinding] = []
        if dropped := sum(preview.dropped for preview in self._previews):
            findings.append(ResultsDropped(dropped))
        return [*findings, *self._overwrites.resumed]

    def enter(self, key: ItemKey, result: Result) -> None:
        self._results[key] = result

    def enter_error(self, key: ItemKey, reason: str) -> None:
        """For an error outside the judging, such as in a user's fixture."""
        result = self._results.get(key) or Result(self.job.settings.criterion(key.criterion))
        if result.status != "error":
            self._results[key] = result.with_error(reason)

    def enter_lost(self, key: ItemKey) -> None:
        self._lost.append(key)

    def close(self, usage: Mapping[int, Usage]) -> Ending:
        assert self.plan is not None
        plan, ending = self.plan, Ending()
        with ExitStack() as held:
            ending.runs = [held.enter_context(update.editing()) for update in self._updates(plan)]
            ending.results = self._record_results(plan, ending.runs)
            for number, run in enumerate(ending.runs):
                read = {
                    key.task_id for key, r in self._results.items() if key.target == number and r.verdicts
                }
                note_hidden_seconds(run, self._media, read)
                self._describe_command(run, self.job.targets[number], usage.get(number, Usage()))
            ending.findings += findings_in_results(ending, self.job.settings)
            if unreported := self._unreported(plan):
                ending.findings.append(unreported)
            ending.gate = self._decide(plan, ending)
            for run in ending.runs:
                run.gate = ending.gate.to_json() if ending.gate else None
                self._demote_silent_judges(run, plan.ensembles)
                place_last_frames(run, self._media)
                copy_predictions(run, self._store)
                write_rows(run)
        self._finish_overwrites(decided=ending.gate is not None and ending.gate.status != "incomplete")
        return ending

    def _review(self, plan: Plan) -> PriorResults:
        settings, finder = self.job.settings, VoteFinder(self.job, plan, self._media)
        # Read before any vote is, so that a result never claims to be newer than a later overwrite.
        self._store = finder.store
        self._store.read_discards()
        for baseline in reversed(self._gate.baselines if self._gate else ()):
            mark_stale(baseline, settings.store)
            self._adopted |= baseline.predictions
        if settings.predictions:
            self._adopted |= predictions_lent_by(load_run(settings.predictions), finder)
        self._previews = [update.preview() for update in self._updates(plan)]
        runs = [preview.run for preview in self._previews]
        imported = {} if settings.overwrite else _imported_results(plan, runs)
        if self._gate and imported:
            raise SetupError(
                f"The run folder holds {len(imported)} verdicts that the reference cast, for videos that it "
                "did not fingerprint. To gate these videos, add --stevo-overwrite or --stevo-run-name."
            )
        if self._gate and plan.items:
            from stevo_plugin.refusals.gate import check_gate

            check_gate(self._gate, runs, _selection(plan))
        self._overwrites = plan_overwrites(finder, runs, self._finished_overwrites)
        return PriorResults(
            predictions={number: predictions_for(finder, run, number) for number, run in enumerate(runs)},
            imported={key: result for key, result in imported.items() if key not in self._overwrites.waiting},
            void=self._overwrites.void,
            verdicts={} if self._overwrites.waiting else dict(enumerate(map(_sound_verdicts, runs))),
        )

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
                weights=self._weights(plan),
            )
            for target in self.job.targets
        ]

    def _weights(self, plan: Plan) -> dict[str, str]:
        """By judge: what the store's votes are from, or before the first of them what its servers hold."""
        log = WeightsLog(self._store)
        names = [name for ensemble in plan.ensembles.values() for name in judge_names(ensemble)]
        return plan.weights | {name: noted for name in names if (noted := log.noted(name))}

    def _open_folder(self, update: RunUpdate, preview: Preview, keys: Sequence[ItemKey]) -> None:
        # What cannot be judged again is not erased. Once its votes are discarded, it reads as stale.
        absent = absent_videos(preview.run)
        keys = [key for key in keys if key.task_id not in absent]
        overwritten = {key for key in keys if update.overwrite or key in self._overwrites.waiting}
        awaited = [
            key
            for key in keys
            if self.job.case(key).video and (key in overwritten or not _is_finished(preview.run, key))
        ]
        if not preview.outdated and not overwritten and not awaited:
            return
        with update.editing(overwritten=[(key.task_id, key.criterion) for key in overwritten]) as run:
            for key in awaited:
                if key.task_id in run.tasks:
                    run.active[key.criterion].unfinished.setdefault(key.task_id, "cut_off")

    def _record_results(self, plan: Plan, runs: Sequence[Run]) -> dict[str, Result]:
        """Returns this command's results as they then stand, by item id."""
        absent = [absent_videos(run) for run in runs]
        results = {}
        recorded: dict[tuple[int, str], set[str]] = {}
        for key in plan.judged:
            run = runs[key.target]
            result = self._results.get(key)
            if result is None:
                if key in self.reported and key not in self._overwrites.waiting:  # a fixture skipped it
                    run.active[key.criterion].unfinished.pop(key.task_id, None)
            elif key.task_id in absent[key.target] and not result.finished and _is_finished(run, key):
                results[key] = result  # the folder keeps the verdict that this command could not check
            else:
                results[key] = self._record(run, key, result)
                recorded.setdefault((key.target, key.criterion), set()).add(key.task_id)
        fps = self.job.settings.judge_settings.fps
        for (target, criterion), task_ids in recorded.items():
            note_frames_checked(runs[target].active[criterion], task_ids, fps)
        # Another folder of the same videos may have overwritten these votes while this command ran.
        for run in runs:
            mark_stale(run)
        for key in results:
            judging = runs[key.target].active[key.criterion]
            if judging.unfinished.get(key.task_id) == "stale":
                results[key] = judging.results[key.task_id]
        return {plan.items[key]: result for key, result in results.items()}

    def _record(self, run: Run, key: ItemKey, result: Result) -> Result:
        judging, task = run.active[key.criterion], run.tasks.get(key.task_id)
        earlier = judging.results.get(key.task_id)
        if result.imported and not (earlier and earlier.imported):
            changed = "Its video or its imported verdict changed during the run. Run again."
            return Result(result.criterion, error=changed)
        if task is not None and not result.imported:
            task.listed = True
            task.video_sha256 = self._media.digest(task.video) or result.video_sha256 or task.video_sha256
            if result.video_sha256 not in (None, task.video_sha256):
                changed = f"{task.video} changed during the run. Run again."
                result = Result(result.criterion, error=changed, cut_off=True)
        if result.prediction and result.predicted:
            run.predictions[result.prediction] = result.predicted
        if result.has_votes:
            result.overwrites = overwrites_of(run, judging, key.task_id, self._store.discards)
        result = result.keeping_previous(earlier)
        judging.results[key.task_id] = result
        judging.unfinished.pop(key.task_id, None)
        if result.report is not None:
            write_report(run, judging, key.task_id, result.report)
        return result

    def _describe_command(self, run: Run, target: RunTarget, usage: Usage) -> None:
        run.latest_usage = usage
        run.usage += usage
        run.input_findings += self._overwrites.resumed
        if stills := [task.id for task in run.expected if self._media.is_one_picture(task.video_sha256)]:
            run.input_findings.append(OnePicture(tuple(stills)))
        self._note_shard(run, target)

    def _note_shard(self, run: Run, target: RunTarget) -> None:
        shard = self.job.settings.shard
        if shard is None:
            run.shards, run.shard_videos = [], {}
            return
        digests = {case.id: self._media.digest(case.video) for case in target.submission.cases}
        videos = {task_id: digest for task_id, digest in digests.items() if digest}
        # The parts that this folder judged of other videos have lost their verdicts.
        same = all(videos.get(task_id, digest) == digest for task_id, digest in run.shard_videos.items())
        earlier_shards = run.shards if same else []
        run.shards = sorted({*earlier_shards, f"{shard[0]}/{shard[1]}"})
        run.shard_videos = videos

    def _decide(self, plan: Plan, ending: Ending) -> "GateReport | None":
        if self._gate is None:
            return None
        from stevo_plugin.gate.decision import evaluate_gate
        from stevo_plugin.reporting.gate import gate_report

        for baseline in self._gate.baselines:
            mark_stale(baseline, self.job.settings.store)
        runs = [_without_absent_videos(run) for run in ending.runs]
        result = evaluate_gate(
            self._gate,
            runs,
            _selection(plan),
            unfinished=ending.unfinished,
            command_options=self.job.settings.options_to_repeat,
        )
        return gate_report(result)

    def _demote_silent_judges(self, run: Run, criteria: Collection[str]) -> None:
        """A second judge that never answered does not take the scores from one that did.

        A judge whose votes are being overwritten keeps them, or the other's would fill the gap.
        """
        if not self._overwrites.waiting:
            # The last judging of a criterion is the one that counts.
            run.judgings.sort(key=lambda judging: judging.criterion not in criteria or has_voted(judging))

    def _finish_overwrites(self, *, decided: bool) -> None:
        """An item is done once it has its verdicts, or if its video cannot be judged at all.

        A gate that has decided in spite of its gaps ends them all. Otherwise one video that a judge always
        blocks would turn every later overwrite into a rerun of that item.
        """
        done = set()
        for key, digest in self._overwrites.waiting.items():
            finished = key in self._results and self._results[key].finished
            if decided or finished or self._is_broken(key):
                done.add(digest)
        for overwrite in self._overwrites.overwrites:
            overwrite.mark_done(done)

    def _is_broken(self, key: ItemKey) -> bool:
        video = self.job.case(key).video
        if video is None:
            return True
        try:
            self._media.video(video)
        except VideoError:
            return True
        return False

    def _unreported(self, plan: Plan) -> ItemsUnreported | None:
        silent = plan.items.keys() - self.reported - set(self._lost)
        if not silent and not self._lost:
            return None
        first_lost = plan.items[self._lost[0]] if self._lost else None
        return ItemsUnreported(len(silent), len(plan.items), first_lost)


def _is_finished(run: Run, key: ItemKey) -> bool:
    result = run.active[key.criterion].results.get(key.task_id)
    return result is not None and result.finished


def _sound_verdicts(run: Run) -> dict[str, dict[str, bool | None]]:
    verdicts: dict[str, dict[str, bool | None]] = {}
    for judging in run.active.values():
        for task_id, result in judging.results.items():
            if result.has_votes and not result.warning:
                verdicts.setdefault(task_id, {}).update(result.verdicts)
    return verdicts


def _imported_results(plan: Plan, runs: Sequence[Run]) -> dict[ItemKey, Result]:
    imported = {}
    for key in plan.items:
        result = runs[key.target].results(key.task_id).get(key.criterion)
        if result and result.imported:
            imported[key] = result.last_with_votes
    return imported


def _without_absent_videos(run: Run) -> Run:
    """For the gate. Where the generator has made nothing, the last candidate's verdicts must not pass."""
    absent, judgings = absent_videos(run), []
    for judging in run.judgings:
        gaps = {each: judging.results[each].with_error(_ABSENT) for each in absent & judging.results.keys()}
        judgings.append(replace(judging, results=judging.results | gaps))
    return replace(run, judgings=judgings)


def _selection(plan: Plan) -> dict[str, frozenset[str]]:
    criteria: dict[str, set[str]] = defaultdict(set)
    for key in plan.items:
        # A criterion whose every item is marked to be skipped has no judge. Older verdicts must not stand in.
        if key.criterion in plan.ensembles:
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
        store=job.settings.store,
        commit=job.settings.reference.commit if job.settings.reference else None,
    )
