"""What a reader should know about the inputs and the cover of a gate."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from stevo_plugin.gate.compared import ComparedMetrics
from stevo_plugin.gate.findings import FewerQuestions, GateCaution, InputNotice, VideosOfBaseline
from stevo_plugin.gate.measure import Measure
from stevo_plugin.gate.scope import Scope, metrics_and_tasks
from stevo_plugin.gate.spec import Target
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.cautions import (
    doubtful_verdicts,
    drift,
    imported_verdicts,
    prompt_warnings,
    seed_warnings,
)
from stevo_plugin.scoring.notices import input_warnings
from stevo_plugin.scoring.seeds import shared_videos, video_digests


def input_cautions(scope: Scope, whole_runs: Sequence[Run]) -> Iterator[GateCaution]:
    """`whole_runs` are the candidate's seeds as they were given, with any twins."""
    for run in scope.runs:
        if shared := shared_videos(run, scope.baselines):
            yield VideosOfBaseline(run.name, shared, len(video_digests(run)))
    said = []
    for run in whole_runs:
        for notice in input_warnings(run):
            if notice not in said:
                said.append(notice)
                yield InputNotice("candidate", run.name, notice)
    for baseline in scope.baselines:
        for notice in input_warnings(baseline):
            if notice not in said:
                yield InputNotice("baseline", baseline.name, notice)


def verdict_cautions(
    scope: Scope, floors: Mapping[Target, Measure], compared: Mapping[Target, Measure]
) -> Iterator[GateCaution]:
    metrics, task_ids = metrics_and_tasks(compared.values())
    for run, baseline in product(scope.runs, scope.baselines):
        yield from prompt_warnings(run, baseline)
        yield from drift(run, baseline, metrics, task_ids)
    yield from seed_warnings(scope.runs)
    yield from seed_warnings(scope.baselines)
    floors_alone = [measure for target, measure in floors.items() if target not in compared]
    for run in scope.runs:
        yield from imported_verdicts(run, *metrics_and_tasks(floors_alone))
        yield from doubtful_verdicts(run, run.metrics, scope.selection)
    for baseline in scope.baselines:
        yield from doubtful_verdicts(baseline, metrics, task_ids)


def cover_cautions(
    scope: Scope, floors: Mapping[Target, Measure], compared: ComparedMetrics
) -> Iterator[GateCaution]:
    yield from compared.left_out
    yield from compared.narrowed
    for target, measure in (*floors.items(), *compared.measures.items()):
        if not scope.is_share(target.metric):
            continue
        if 0 < len(measure.made_of) < len(scope.metrics[target.metric].questions):
            yield FewerQuestions(str(target), list(measure.made_of))
