"""Which expected process a run's videos are held to, where there is more than one to choose from."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from stevo_plugin.benchmark.task import scene_by_id
from stevo_plugin.errors import SetupError, StorageError
from stevo_plugin.evaluation.job import ItemKey
from stevo_plugin.evaluation.vote_lookup import VoteFinder
from stevo_plugin.runs.run import Run
from stevo_plugin.voting.store import Vote, VoteStore

_QUESTION = "expected_process"


def predictions_lent_by(other: Run, finder: VoteFinder) -> dict[str, Vote]:
    """Another run's predictions, under the keys at which this run's judge looks for its own."""
    results = other.active["state"].results if "state" in other.active else {}
    by_task = {
        task_id: other.predictions[result.prediction]
        for task_id, result in results.items()
        if task_id in other.tasks and result.prediction in other.predictions
    }
    if not by_task:
        raise SetupError(
            f"--stevo-predictions: {other.name} holds no prediction. Give a run in which a "
            "vision-language judge has judged state."
        )
    if other.by_authors != finder.job.settings.criterion("state").as_reference:
        raise SetupError(
            f"--stevo-predictions: {other.name} was judged with another set of prompts, and a prediction is "
            "part of its set. Give a run that is like this one in --stevo-reference."
        )
    # A prediction is about one frame and trigger. An id's variants share those, and a user's scene may not.
    by_variants = {scene_by_id(task_id): vote for task_id, vote in by_task.items()}
    adopted = {}
    for key in finder.plan.items:
        predicted = finder.prediction_key(key)
        vote = by_task.get(key.task_id) or by_variants.get(scene_by_id(key.task_id))
        if predicted and vote:
            adopted[predicted] = vote
    return adopted


def predictions_for(finder: VoteFinder, run: Run, target: int) -> dict[str, Vote]:
    """The run's own. Where it has none and the store has several, the one that its paid votes rest on."""
    items_by_prediction: dict[str, list[ItemKey]] = defaultdict(list)
    for key in finder.plan.items:
        predicted = finder.prediction_key(key) if key.target == target else None
        if predicted and predicted not in run.predictions:
            items_by_prediction[predicted].append(key)
    chosen = dict(run.predictions)
    for predicted, keys in items_by_prediction.items():
        with suppress(StorageError):  # which becomes the error of those items
            stored = finder.stored_predictions(keys[0])
            if len(stored) > 1:
                counts = [_votes_under(vote, keys, finder, run) for vote in stored]
                chosen[predicted] = stored[counts.index(max(counts))]
    return chosen


def copy_predictions(run: Run, store: VoteStore) -> None:
    """One that was adopted, or stored by an earlier release, has no copy yet. Its votes depend on it."""
    with suppress(StorageError):  # the summary has them too
        for key, vote in run.predictions.items():
            if vote not in store.predictions.copies(key, _QUESTION, str):
                store.predictions.add_copy(key, vote)


def _votes_under(prediction: Vote, keys: Sequence[ItemKey], finder: VoteFinder, run: Run) -> int:
    stems = {each for key in keys for each in finder.stems_under(prediction, key, run)}
    return sum(len(list(folder.keys_of(stem))) for folder, stem in stems)
