"""Which metrics are tested against the baseline: those that the user names, or else the default ones."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import combinations, product

from stevo_plugin.gate.findings import MetricLeftOut, TasksLeftOut
from stevo_plugin.gate.gaps import causes
from stevo_plugin.gate.measure import Measure
from stevo_plugin.gate.result import GapCause
from stevo_plugin.gate.scope import Scope, metrics_and_tasks
from stevo_plugin.gate.spec import REQUIRED_DEFAULTS, Target
from stevo_plugin.scoring.cautions import imported_verdicts
from stevo_plugin.scoring.differences import Mismatch, differences
from stevo_plugin.scoring.unseen_hidings import unseen_hidings


@dataclass
class ComparedMetrics:
    measures: dict[Target, Measure] = field(default_factory=dict)
    left_out: list[MetricLeftOut] = field(default_factory=list)
    """The default metrics that cannot be compared."""
    narrowed: list[TasksLeftOut] = field(default_factory=list)
    """The default metrics that can be compared on some of their tasks only."""


def compared_metrics(scope: Scope) -> ComparedMetrics:
    spec = scope.spec
    if not spec.baselines:
        return ComparedMetrics()
    named = {target: scope.measure(target) for target in (*(spec.metrics or ()), *spec.margins)}
    if spec.metrics is not None:
        return ComparedMetrics(named)

    extras = [name for run in (*scope.runs, *scope.baselines) for name in run.extra_criteria]
    names = dict.fromkeys([*REQUIRED_DEFAULTS, *scope.question_metrics, *extras])
    wanted = {Target(name): scope.measure(Target(name)) for name in names}
    selected = {target: measure for target, measure in wanted.items() if measure.task_ids}
    given = {target: measure for target, measure in selected.items() if scope.baseline_gives(target.metric)}
    defaults = _comparable(scope, given)
    left_out = [
        MetricLeftOut(target.metric, "not_in_baseline" if target in selected else "not_selected")
        for target in wanted
        if target not in given
    ]
    measures = defaults.measures | _shares(scope, defaults.measures) | named
    if not measures:
        # The gate will be refused. These let the refusal name the cause.
        required = {Target(name): wanted[Target(name)] for name in REQUIRED_DEFAULTS}
        measures = given or selected or required
    return ComparedMetrics(
        measures,
        left_out=[each for each in (*left_out, *defaults.left_out) if Target(each.metric) not in measures],
        narrowed=[each for each in defaults.narrowed if Target(each.metric) not in named],
    )


def protocol_changes(scope: Scope, measures: Mapping[Target, Measure]) -> list[Mismatch]:
    """How the candidate's protocol differs from the baseline's, where it bears on these measures."""
    metrics, task_ids = metrics_and_tasks(measures.values())
    found = []
    for run, baseline in product(scope.runs, scope.baselines):
        found += differences(run, baseline, metrics, task_ids)
        found += unseen_hidings(baseline, run, task_ids)
        if scope.gating_stored_run:  # a judging command shows the candidate's hidings itself
            found += unseen_hidings(run, baseline, task_ids)
    for run in (*scope.runs, *scope.baselines):
        if imported_verdicts(run, metrics, task_ids):
            found.append(Mismatch("imported", run.name))
    # A tasks folder that is only partly there must not shrink the gate.
    absent = [task for task in scope.baseline.tasks.values() if task.id not in scope.tasks]
    if lacking := tuple(task.id for task in absent if any(target.covers(task) for target in measures)):
        found.append(Mismatch("tasks_lacking", among=lacking))
    return list(dict.fromkeys(found))


def _comparable(scope: Scope, given: Mapping[Target, Measure]) -> ComparedMetrics:
    """The required metrics as they are, and the others as far as they can be compared."""
    strict = {*REQUIRED_DEFAULTS, *scope.runs[0].extra_criteria}
    required = {target: measure for target, measure in given.items() if target.metric in strict}
    found = ComparedMetrics(dict(required))
    runs_differ = bool(_obstacles(scope, given))
    for target, measure in given.items():
        if target in required:
            continue
        name = target.metric
        if runs_differ and (obstacles := _obstacles(scope, {target: measure})):
            found.left_out.append(MetricLeftOut(name, "judged_differently", obstacles))
            continue
        dropped = _never_to_be_paired(scope, measure, required.values())
        if not dropped:
            found.measures[target] = measure
            continue
        rest = scope.measure_on(name, [task for task in scope.tasks_for(target) if task.id not in dropped])
        if rest.by_rule.all() or not scope.candidate_selected(name):
            found.left_out.append(MetricLeftOut(name, "no_shared_verdict"))
        else:
            found.measures[target] = rest
            found.narrowed.append(TasksLeftOut(name, sorted(dropped)))
    return found


def _never_to_be_paired(scope: Scope, measure: Measure, required: Collection[Measure]) -> set[str]:
    """The tasks that a default metric may leave out.

    Not one that is a gap in a required metric anyway, nor one that either side has yet to finish, nor one
    with an error in the candidate. Those stay in, and count against it.
    """
    baseline_gaps = {task_id for each in required for task_id in each.gaps(each.baseline)}
    candidate_gaps = {task_id for each in required for task_id in each.gaps(each.candidate)}
    excused: set[GapCause] = {"abstained", "not_selected"} if scope.gating_stored_run else {"abstained"}
    dropped = set()
    for task_id in set(measure.gaps(measure.baseline)) - baseline_gaps:
        outcomes = [each for metric in measure.made_of for each in scope.baseline.outcomes(metric, task_id)]
        if not any(row.awaited for outcome in outcomes for row in outcome.rows):
            dropped.add(task_id)
    for task_id in set(measure.gaps(measure.candidate)) - candidate_gaps:
        if causes(scope.candidate, measure.made_of, task_id) <= excused:
            dropped.add(task_id)
    return dropped


def _shares(scope: Scope, kept: Mapping[Target, Measure]) -> dict[Target, Measure]:
    """The mean over the questions that are gated, if there are several."""
    parts = {name: kept[Target(name)].task_ids for name in scope.question_metrics if Target(name) in kept}
    share = scope.share_of(parts, scope.baseline.seeds)
    if len(share.made_of) < 2 or not share.task_ids:
        return {}
    return {Target(name): share for name in scope.metrics if scope.is_share(name)}


def _obstacles(scope: Scope, measures: Mapping[Target, Measure]) -> list[Mismatch]:
    metrics, task_ids = metrics_and_tasks(measures.values())
    seed_pairs = [*combinations(scope.runs, 2), *combinations(scope.baselines, 2)]
    found = [each for first, second in seed_pairs for each in differences(first, second, metrics, task_ids)]
    if not scope.spec.allow_protocol_change:
        found += protocol_changes(scope, measures)
    return found
