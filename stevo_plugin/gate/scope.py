"""What a gate covers: which metrics, on which tasks. One that could not be sound is refused here."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from stevo_plugin.errors import SetupError
from stevo_plugin.gate.spec import DEFAULT_METRICS, GateSpec, Target
from stevo_plugin.runs.layout import summary_file
from stevo_plugin.runs.rates import Scores, tasks_of
from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.scoring.comparability import (
    check_seeds,
    criteria_of,
    differences,
    imported_verdicts,
    with_judges_of,
)
from stevo_plugin.text import counted, printable, some

Selection = Mapping[str, frozenset[str]]
"""By task id, the criteria selected in this call."""


class Scope:
    def __init__(self, spec: GateSpec, runs: Sequence[Run], selection: Selection | None) -> None:
        self.spec = spec
        self.candidate = Scores(runs)
        self.baseline = Scores([with_judges_of(baseline, runs[0]) for baseline in spec.baselines])
        self.expected_is_known = all(task.digest for task in self.candidate.tasks.values())
        # The reference leaves out the tasks that it failed on. They must not drop out of the gate with that.
        self.tasks = self.candidate.tasks if self.expected_is_known else tasks_of([*spec.baselines, *runs])
        self.selection = self._everything() if selection is None else selection
        self._covered: dict[Target, list[TaskEntry]] = {}
        self.compared = self._compared() if spec.baselines else []
        """What is tested against the baseline."""
        self.gated = list(dict.fromkeys([*spec.floors, *self.compared]))

    def tasks_for(self, target: Target) -> list[TaskEntry]:
        """The tasks of which every criterion that the metric needs is selected."""
        if target not in self._covered:
            needed = frozenset(criteria_of(self.candidate.runs[0], [target.metric]))
            tasks = [t for t in self.tasks.values() if needed <= self.selection.get(t.id, frozenset())]
            self._covered[target] = list(filter(target.covers, tasks))
        return self._covered[target]

    def leaves_out(self, target: Target) -> bool:
        """Whether it covers fewer tasks than either side expects."""
        expected = (self.baseline.tasks | self.tasks).values()
        return len(self.tasks_for(target)) < sum(map(target.covers, expected))

    def task_ids(self, targets: Iterable[Target]) -> list[str]:
        return list(dict.fromkeys(task.id for target in targets for task in self.tasks_for(target)))

    @property
    def partial(self) -> bool:
        runs = self.candidate.runs
        criteria = frozenset(runs[0].protocol.criteria)
        expected = self.tasks.keys() | self.baseline.tasks.keys()
        selected = all(criteria <= self.selection.get(task_id, frozenset()) for task_id in expected)
        tried = all(t.missing or criteria <= run.results(t.id).keys() for run in runs for t in run.expected)
        return not (self.expected_is_known and selected and tried)

    def candidate_gaps(self) -> dict[str, str]:
        """Each selected task that lacks a verdict in some seed, with the reason."""
        gaps = {
            task_id: reason
            for run in self.candidate.runs
            for task_id, criteria in self.selection.items()
            if criteria and (reason := _failure(run, task_id, criteria))
        }
        for task_id, metric in self._unanswered(self.candidate, self.gated).items():
            gaps.setdefault(task_id, f"no verdict for {metric}")
        return gaps

    def baseline_gaps(self) -> dict[str, str]:
        """Each compared task that the baseline has no verdict for, with the metric."""
        return self._unanswered(self.baseline, self.compared)

    def protocol_changes(self, targets: Sequence[Target]) -> list[str]:
        """Each reads "what: the candidate's against the baseline's"."""
        metrics, task_ids = [target.metric for target in targets], dict.fromkeys(self.task_ids(targets))
        runs, baselines = self.candidate.runs, self.baseline.runs
        found = [text for a in runs for b in baselines for text in differences(a, b, metrics, task_ids)]
        found += [text for run in (*runs, *baselines) for text in imported_verdicts(run, metrics, task_ids)]
        # A tasks folder that is only partly there must not shrink the gate.
        absent = [task for task in self.baseline.tasks.values() if task.id not in self.tasks]
        if lacking := [task.id for task in absent if any(target.covers(task) for target in targets)]:
            found.append(
                f"tasks: this run lacks {counted(len(lacking), 'task')} of the baseline's: {some(lacking)}"
            )
        return list(dict.fromkeys(found))

    def _unanswered(self, seeds: Scores, targets: Iterable[Target]) -> dict[str, str]:
        return {
            task.id: target.metric
            for target in targets
            for task in self.tasks_for(target)
            if None in seeds.values(target.metric, task.id)
        }

    def _everything(self) -> Selection:
        runs = self.candidate.runs
        judgings = [judging for run in runs for judging in run.active.values()]
        criteria = frozenset([*runs[0].protocol.criteria, *(judging.criterion for judging in judgings)])
        failed = [task_id for j in judgings for task_id, result in j.results.items() if result.error]
        return dict.fromkeys([*self.tasks, *failed], criteria)

    def _compared(self) -> list[Target]:
        targets = self.spec.metrics
        if targets is None:
            default = tuple(map(Target, DEFAULT_METRICS))
            targets = tuple(filter(self.tasks_for, default)) or tuple(self.spec.margins) or default
        return list(dict.fromkeys([*targets, *self.spec.margins]))


def _failure(run: Run, task_id: str, criteria: frozenset[str]) -> str | None:
    if task_id in run.tasks and run.tasks[task_id].missing:
        return "no video"
    failed = [name for name, result in run.results(task_id).items() if name in criteria and result.error]
    return f"error in {', '.join(failed)}" if failed else None


def check_gate(spec: GateSpec, runs: Sequence[Run], selection: Selection | None) -> None:
    """`runs` are the candidate's seeds. They need their tasks and settings, but no verdict yet."""
    refuse_own_baseline(spec, [run.folder for run in runs])
    scope = Scope(spec, runs, selection)
    for target in scope.gated:
        if not scope.tasks_for(target):
            raise SetupError(_nothing_to_gate(scope, target))
    for seeds, targets in ((scope.candidate, scope.gated), (scope.baseline, scope.compared)):
        check_seeds(seeds.runs, [target.metric for target in targets], scope.task_ids(targets))
    if not spec.allow_protocol_change and (changes := scope.protocol_changes(scope.compared)):
        raise SetupError(
            "This run's protocol differs from the baseline's, so a change in score may not be the model's:\n"
            + "".join(f"  {printable(change)}\n" for change in changes)
            + "Judge both with the same settings, or accept this with --stevo-allow-protocol-change."
        )
    if len(gaps := scope.baseline_gaps()) > spec.allow_missing:
        raise SetupError(
            f"The baseline has no verdict for {' or '.join(dict.fromkeys(gaps.values()))} on "
            f"{counted(len(gaps), 'gated task')}: {printable(some(list(gaps)))}. Finish judging it, "
            f"name other --stevo-gate-metrics, or tolerate this with --stevo-allow-missing={len(gaps)}."
        )


def refuse_own_baseline(spec: GateSpec, candidates: Iterable[Path]) -> None:
    for path in candidates:
        if summary_file(path) in spec.baseline_files:
            raise SetupError(
                f"The baseline is this run itself ({path}), so the gate could never fail. Judge the "
                "candidate under another --stevo-run-name, or give a copy of the baseline's summary.json."
            )


def _nothing_to_gate(scope: Scope, target: Target) -> str:
    if target.category and scope.tasks_for(Target(target.metric)):
        return f"The gate on {target} covers no task: none of the selected tasks is in that category."
    run = scope.candidate.runs[0]
    return (
        f"The gate on {target} covers no task. Under the {run.protocol_name} protocol it needs "
        f"{', '.join(criteria_of(run, [target.metric]))} selected for a task. Select that, gate on another "
        "metric, or gate the finished folder with `stevo summarize`."
    )
