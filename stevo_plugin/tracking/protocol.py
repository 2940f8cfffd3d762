"""What all points of a curve must share: the judges, the metrics, the settings and the tasks."""

from collections.abc import Mapping
from functools import cache
from itertools import chain

from stevo_plugin.benchmark.task import Task
from stevo_plugin.criteria.criterion import Metric
from stevo_plugin.criteria.prompts import Rubrics
from stevo_plugin.criteria.protocols import PROTOCOLS, metrics_of
from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import SetupError
from stevo_plugin.evaluation.judge_checks import judges_of
from stevo_plugin.evaluation.settings import Settings, new_ensembles
from stevo_plugin.recording.update import has_voted
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.reference import slug_of
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.breakdown import HEADLINE
from stevo_plugin.voting.ensemble import Ensemble, identity
from stevo_plugin.voting.media_cache import MediaCache


class CurveJudges:
    def __init__(self, settings: Settings, lead_metric: str | None) -> None:
        """`lead_metric` picks the best checkpoint, and comes first among the metrics."""
        self.ensembles = new_ensembles(settings)
        self.judges = judges_of(self.ensembles)
        self.screening = self.judges[0].screening
        self._by_authors = settings.reference is not None
        metrics = _answered_metrics(settings, self.ensembles)
        names = [metric.name for metric in metrics]
        if lead_metric is not None and lead_metric not in names:
            raise SetupError(f"--metric {lead_metric}: this curve has only {', '.join(names)}.")
        self.metrics = sorted(metrics, key=lambda each: (each.name != lead_metric, each.name not in HEADLINE))

    def refuse_another_judge(self, run: Run) -> None:
        for judging in filter(has_voted, run.judgings):
            ensemble = self.ensembles.get(judging.criterion)
            slug = slug_of((j.provider, j.model) for j in (ensemble.judges if ensemble else self.judges))
            # On a criterion that is no longer judged, only a mix of screening and scores matters.
            matters = ensemble is not None or run.screening != self.screening
            if matters and slug != judging.slug:
                raise SetupError(
                    f"The curve in {run.folder.parent} is judged by {judging.slug}, not {slug}. Give the "
                    "same --judge as before, or choose another --name."
                )
            has_prompts = judging.settings is not None and judging.criterion not in run.extra_criteria
            if has_prompts and judging.by_authors != self._by_authors:
                held = "with" if judging.by_authors else "without"
                raise SetupError(
                    f"The curve in {run.folder.parent} is judged {held} --reference. Do the same again, or "
                    "choose another --name."
                )


class CurveProtocol:
    """Digests of the settings and the tasks. Points may differ in their sample, and in nothing else."""

    def __init__(
        self, settings: Settings, ensembles: Mapping[str, Ensemble], tasks: Mapping[str, Task]
    ) -> None:
        rubrics, media = Rubrics(settings.rubrics), MediaCache(settings.store)
        judging = {
            name: [
                [*map(identity, each.judges)],
                each.size,
                each.mode,
                rubrics.digest(settings.criterion(name)),
            ]
            for name, each in ensembles.items()
        }
        predictions = None
        if settings.predictions:
            predictions = {
                key: vote.answer for key, vote in load_run(settings.predictions).predictions.items()
            }
        content = {task.id: [media.digest(task.file), media.digest(task.frame)] for task in tasks.values()}

        @cache
        def digest_with(sample: int | None) -> str:
            selection = [sample, settings.pattern, settings.exclude_baseline, settings.camera]
            return json_sha256([settings.protocol, judging, predictions, selection, content])

        self._digest_with, self._tasks = digest_with, len(tasks)
        self.sample = settings.sample
        self.digest = digest_with(settings.sample)

    def differs_at_most_in_sample(self, digest: str, sample: int | None) -> bool:
        """Version 1 of checkpoint.json did not say which `sample` its digest was of."""
        samples = chain([self.sample, sample], range(1, self._tasks + 1))
        return any(digest == self._digest_with(each) for each in samples)


def _answered_metrics(settings: Settings, ensembles: Mapping[str, Ensemble]) -> list[Metric]:
    """The metrics whose questions the judge answers. Any other would count only answers by rule."""
    criteria = {name: settings.criterion(name) for name in ensembles}
    answered = {
        question
        for name, criterion in criteria.items()
        for question in criterion.verdict_names
        if all(judge.answers(question) for judge in ensembles[name].judges)
    }

    def is_answered(metric: Metric) -> bool:
        if metric.share:
            return not answered.isdisjoint(metric.question_names)
        return answered.issuperset(metric.question_names)

    own = metrics_of(each for name, each in criteria.items() if name in settings.extra_criteria)
    metrics = list(filter(is_answered, (PROTOCOLS[settings.protocol or "paper"].metrics | own).values()))
    if not metrics:
        raise SetupError(
            "The judge answers none of these criteria. Choose other --criteria or another --judge."
        )
    return metrics
