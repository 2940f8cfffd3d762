"""Finding an item's votes in the store with no judge at hand."""

from collections.abc import Iterator

from stevo_plugin.criteria.criterion import Facts, Question
from stevo_plugin.criteria.prompts import Rubrics, prediction_facts
from stevo_plugin.digests import json_sha256
from stevo_plugin.evaluation.job import ItemKey, Job
from stevo_plugin.evaluation.messages import Plan
from stevo_plugin.runs.run import Run
from stevo_plugin.voting.deliberation import Purpose, vote_stem
from stevo_plugin.voting.discards import subjects_of
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.voting.store import Vote, VoteDir, VoteStore


class VoteFinder:
    def __init__(self, job: Job, plan: Plan, media: MediaCache) -> None:
        self.job, self.plan, self._media = job, plan, media
        self.store = VoteStore(job.settings.store)
        self._rubrics = Rubrics(job.settings.rubrics)

    def content_digest(self, key: ItemKey, run: Run) -> str | None:
        """Equal for items that share their votes, in whichever run folder. None for one with no video."""
        case, ensemble = self.job.case(key), self.plan.ensembles.get(key.criterion)
        video = self._video(key, run)
        if ensemble is None or case.task is None or video is None:
            return None
        facts = self.job.settings.criterion(key.criterion).facts(case)
        return json_sha256([video, key.criterion, facts, ensemble["judges"], ensemble["rubrics"]])

    def subjects(self, key: ItemKey, run: Run) -> list[str]:
        criterion = self.job.settings.criterion(key.criterion)
        return subjects_of(self._video(key, run) or "", criterion, self.plan.ensembles[key.criterion])

    def prediction_key(self, key: ItemKey) -> str | None:
        case, criterion = self.job.case(key), self.job.settings.criterion(key.criterion)
        question, ensemble = criterion.prediction, self.plan.ensembles.get(key.criterion)
        if question is None or ensemble is None or case.task is None:
            return None
        frame = self._media.digest(case.task.frame)
        if frame is None:
            return None
        prompt = self._rubrics.prompt(question, prediction_facts(criterion.facts(case)))
        return f"{vote_stem(frame, prompt, question, ensemble['judges'][0], 'prediction')}-0"

    def stored_predictions(self, key: ItemKey) -> list[Vote]:
        """The one that stands, then those that it has displaced, as when another store was copied in."""
        question, predicted = self.job.settings.criterion(key.criterion).prediction, self.prediction_key(key)
        if question is None or predicted is None:
            return []
        standing = self.store.predictions.vote(predicted, question.name, str)
        if standing is None:
            return []
        copies = self.store.predictions.copies(predicted, question.name, str)
        return [standing, *(vote for vote in copies if vote != standing)]

    def vote_stems(self, key: ItemKey, run: Run) -> Iterator[tuple[VoteDir, str]]:
        """Under every expected process that the item may be held to. The predictions themselves stay."""
        own = run.predictions.get(self.prediction_key(key) or "")
        for prediction in (None, own, *self.stored_predictions(key)):
            yield from self.stems_under(prediction, key, run)

    def stems_under(self, prediction: Vote | None, key: ItemKey, run: Run) -> Iterator[tuple[VoteDir, str]]:
        criterion = self.job.settings.criterion(key.criterion)
        facts = criterion.facts(self.job.case(key))
        if prediction and criterion.prediction:
            name = criterion.prediction.name
            facts = facts | {name: prediction.answer[name].strip()}
        for question in criterion.questions:
            for stem in self._stems(key, run, question, facts, "verdict"):
                yield self.store.votes, stem
        if criterion.diagnosis:
            for stem in self._stems(key, run, criterion.diagnosis, facts, "diagnosis"):
                yield self.store.diagnoses, stem

    def _stems(self, key: ItemKey, run: Run, question: Question, facts: Facts, purpose: Purpose) -> list[str]:
        video, prompt = self._video(key, run) or "", self._rubrics.prompt(question, facts)
        judges = self.plan.ensembles[key.criterion]["judges"]
        return [vote_stem(video, prompt, question, judge, purpose) for judge in judges]

    def _video(self, key: ItemKey, run: Run) -> str | None:
        """A video that is absent for now must not bring its old votes back with it."""
        known = run.tasks[key.task_id].video_sha256 if key.task_id in run.tasks else None
        return self._media.digest(self.job.case(key).video) or known
