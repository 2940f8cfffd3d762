"""Finding an item's votes in the store with no judge at hand, to overwrite them or to adopt predictions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from stevo_plugin.benchmark.task import scene_of
from stevo_plugin.criteria.prompts import Rubrics, prediction_facts
from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import SetupError
from stevo_plugin.evaluation.job import ItemKey, Job
from stevo_plugin.evaluation.messages import Plan
from stevo_plugin.runs.run import Run
from stevo_plugin.text import counted
from stevo_plugin.voting.batch_jobs import JobLog
from stevo_plugin.voting.deliberation import Purpose, vote_stem
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.voting.overwrite import Overwrite, released_marker
from stevo_plugin.voting.store import Vote, VoteDir, VoteStore


class VoteFinder:
    def __init__(self, job: Job, plan: Plan, media: MediaCache) -> None:
        self.job, self.plan, self._media = job, plan, media
        self.store = VoteStore(job.settings.store)
        self._rubrics = Rubrics(job.settings.rubrics)

    def content_digest(self, key: ItemKey, run: Run) -> str | None:
        """Equal for items that share their votes, in whichever run folder. None for one with no video."""
        case, ensemble = self.job.case(key), self.plan.ensembles.get(key.criterion)
        if ensemble is None or case.task is None or (video := self._video(key, run)) is None:
            return None
        facts = self.job.settings.criterion(key.criterion).facts(case)
        return json_sha256([video, key.criterion, facts, ensemble["judges"], ensemble["rubrics"]])

    def prediction_key(self, key: ItemKey) -> str | None:
        case, criterion = self.job.case(key), self.job.settings.criterion(key.criterion)
        question, ensemble = criterion.prediction, self.plan.ensembles.get(key.criterion)
        if not (question and ensemble and case.task and (frame := self._media.digest(case.task.frame))):
            return None
        prompt = self._rubrics.prompt(question, prediction_facts(criterion.facts(case)))
        return f"{vote_stem(frame, prompt, question, ensemble['judges'][0], 'prediction')}-0"

    def vote_stems(self, key: ItemKey, run: Run) -> Iterator[tuple[VoteDir, str]]:
        """Under every expected process that the item may be held to. The predictions themselves stay."""
        case, criterion = self.job.case(key), self.job.settings.criterion(key.criterion)
        video, variants = self._video(key, run) or "", [criterion.facts(case)]
        if criterion.prediction and (predicted := self.prediction_key(key)):
            name = criterion.prediction.name
            votes = (run.predictions.get(predicted), self.store.predictions.vote(predicted, name, str))
            variants += [variants[0] | {name: vote.answer[name].strip()} for vote in votes if vote]
        for question in filter(None, (*criterion.questions, criterion.diagnosis)):
            purpose: Purpose = "diagnosis" if question is criterion.diagnosis else "verdict"
            folder = self.store.diagnoses if question is criterion.diagnosis else self.store.votes
            for prompt in {self._rubrics.prompt(question, facts) for facts in variants}:
                for judge in self.plan.ensembles[key.criterion]["judges"]:
                    yield folder, vote_stem(video, prompt, question, judge, purpose)

    def _video(self, key: ItemKey, run: Run) -> str | None:
        """A video that is absent for now must not bring its old votes back with it."""
        known = run.tasks[key.task_id].video_sha256 if key.task_id in run.tasks else None
        return self._media.digest(self.job.case(key).video) or known

    def predictions_of(self, other: Run) -> dict[str, Vote]:
        """Another run's predictions, under the keys at which this run's judge looks for its own."""
        results = other.active["state"].results if "state" in other.active else {}
        by_scene = {
            other.tasks[task_id].scene: other.predictions[result.prediction]
            for task_id, result in results.items()
            if task_id in other.tasks and result.prediction in other.predictions
        }
        if not by_scene:
            raise SetupError(
                f"--stevo-predictions: {other.name} holds no prediction. Give a run in which a "
                "vision-language judge has judged state."
            )
        adopted = {}
        for key in self.plan.items:
            if predicted := self.prediction_key(key):
                own = results[key.task_id].prediction if key.task_id in results else None
                if vote := other.predictions.get(own or "") or by_scene.get(scene_of(key.task_id)):
                    adopted[predicted] = vote
        return adopted


@dataclass
class OverwritePlan:
    """The overwrites that bear on a command: those that it starts, and those that it takes up."""

    overwrites: list[Overwrite] = field(default_factory=list)
    waiting: dict[ItemKey, str] = field(default_factory=dict)
    """The command's items that are yet to be judged afresh, with their digests."""
    notices: list[str] = field(default_factory=list)

    @property
    def void(self) -> frozenset[str]:
        return frozenset(key for overwrite in self.overwrites for key in overwrite.void)


def plan_overwrites(finder: VoteFinder, runs: Sequence[Run]) -> OverwritePlan:
    """Any command takes up an unfinished overwrite that waits for one of its items.

    With --stevo-overwrite, the items that no such overwrite covers start a new one.
    """
    starting, unfinished = finder.job.settings.overwrite, Overwrite.unfinished(finder.store)
    if not starting and not unfinished:
        return OverwritePlan()
    running = (key for key in finder.plan.items if key not in finder.plan.skipped)
    digests = {key: digest for key in running if (digest := finder.content_digest(key, runs[key.target]))}
    resumed = [each for each in unfinished if not each.waiting.isdisjoint(digests.values())]
    # One that crashed as it began may have left old votes behind, which other items must not count either.
    plan = OverwritePlan([each for each in unfinished if each in resumed or each.void])
    plan.notices += [
        f"Resuming the overwrite of {each.started}: {counted(len(each.waiting), 'item')} of "
        f"{len(each.items)} still to judge afresh. The others keep their new votes. "
        f"To start over, delete {each.folder} and give --stevo-overwrite."
        for each in resumed
    ]
    covered = {item for each in resumed for item in each.items}
    waiting = {item for each in resumed for item in each.waiting}
    if starting and (fresh := {key: digest for key, digest in digests.items() if digest not in covered}):
        stems = {each for key in fresh for each in finder.vote_stems(key, runs[key.target])}
        # The jobs are read first: one that ends meanwhile has stored its votes by the time they are listed.
        jobs = JobLog(finder.store).keys_among({stem for _, stem in stems})
        votes = {vote for folder, stem in stems for vote in folder.keys_of(stem)}
        if older := _older_than_released_marker(finder, votes):
            plan.notices.append("Resuming an overwrite that release 0.1 began: its new votes are kept.")
        plan.overwrites.append(Overwrite.new(finder.store, fresh.values(), sorted(older or votes), jobs))
        waiting.update(fresh.values())
    plan.waiting = {key: digest for key, digest in digests.items() if digest in waiting}
    return plan


def _older_than_released_marker(finder: VoteFinder, votes: set[str]) -> set[str]:
    """What the same command, under release 0.1, had yet to replace. If nothing, that overwrite is over."""
    with suppress(FileNotFoundError):
        began = released_marker_of(finder).stat().st_mtime_ns
        paths = {key: finder.store.votes.path(key) for key in votes}
        return {key for key, path in paths.items() if path.exists() and path.stat().st_mtime_ns < began}
    return set()


def released_marker_of(finder: VoteFinder) -> Path:
    folders = [str(target.folder) for target in finder.job.targets]
    command = [folders, sorted(finder.plan.items.values()), finder.plan.ensembles]
    return released_marker(finder.store, json_sha256(command))
