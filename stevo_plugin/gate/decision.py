"""From verdicts to one decision. A gate passes on evidence, never on the lack of it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from stevo_plugin.errors import ExitCode
from stevo_plugin.gate.baseline import BaselineCheck, not_gated
from stevo_plugin.gate.cautions import cover_cautions, input_cautions, verdict_cautions
from stevo_plugin.gate.compared import compared_metrics, protocol_changes
from stevo_plugin.gate.findings import (
    BaselineJudgedDifferently,
    CommandUnfinished,
    ExpectedTasksUnknown,
    GateCause,
    GateCaution,
    MissingEvidence,
    NeverJudged,
    NothingCouldFail,
    OneSeedTwice,
    Remedy,
    Side,
    TooManyGaps,
    VerdictsPending,
)
from stevo_plugin.gate.floors import check_floor
from stevo_plugin.gate.gaps import baseline_gaps, candidate_gaps, unfinished_items
from stevo_plugin.gate.more_seeds import MoreSeeds, more_seeds
from stevo_plugin.gate.power import SeedAdvice, seeds_to_decide
from stevo_plugin.gate.result import Comparison, Floor, GateResult, Status
from stevo_plugin.gate.rules import GateRules
from stevo_plugin.gate.scope import Scope, Selection
from stevo_plugin.gate.spec import REQUIRED_DEFAULTS, GateSpec, Target
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.paired import ALPHA, Paired, task_pairs
from stevo_plugin.scoring.seeds import is_same_run

_EXIT_CODES: dict[Status, ExitCode] = {
    "incomplete": ExitCode.INCOMPLETE,
    "failed": ExitCode.FAILED,
    "inconclusive": ExitCode.INCONCLUSIVE,
    "passed": ExitCode.OK,
}
"""The first status that any check has is the gate's."""


def evaluate_gate(
    spec: GateSpec,
    runs: Sequence[Run],
    selection: Selection | None,
    *,
    unfinished: str | None = None,
    command_options: Mapping[str, Any] | None = None,
) -> GateResult:
    """`runs` are the candidate's seeds. `unfinished` says why their verdicts cannot decide yet.

    `command_options` are those of the judging command that more seeds would need and no summary records.
    """
    return _Gate(spec, runs, selection).decide(unfinished, command_options or {})


def status_of(checks: Iterable[Floor | Comparison]) -> Status:
    """Of a gate that lacks no evidence. If every check is blind, it is inconclusive."""
    found = {check.status for check in checks}
    return next((status for status in _EXIT_CODES if status in found), "inconclusive")


class _Gate:
    def __init__(self, spec: GateSpec, runs: Sequence[Run], selection: Selection | None) -> None:
        self.spec, self.whole_runs = spec, runs
        self.scope = scope = Scope(spec, runs, selection)
        self.floors = {target: scope.measure_floor(target) for target in spec.floors}
        self.compared = compared_metrics(scope)
        self.gated = [*self.floors.items(), *self.compared.measures.items()]
        self.gaps = candidate_gaps(scope, self.gated) + baseline_gaps(scope, self.compared.measures)
        self.changes = protocol_changes(scope, self.compared.measures)
        self.against_baseline = BaselineCheck(
            {target: measure for target, measure in self.compared.measures.items() if measure.task_ids},
            GateRules(spec.margins, default_metrics=spec.metrics is None),
        )

    def decide(self, unfinished: str | None, command_options: Mapping[str, Any]) -> GateResult:
        spec, scope = self.spec, self.scope
        lacking = list(self._missing_evidence(unfinished))
        floors = [
            check_floor(target, measure, spec.floors[target], incomplete=bool(lacking))
            for target, measure in self.floors.items()
            if measure.task_ids
        ]
        comparisons = self._comparisons(incomplete=bool(lacking))
        checks: list[Floor | Comparison] = [*floors, *comparisons]
        status = "incomplete" if lacking else status_of(checks)
        causes: list[GateCause] = [*lacking] if lacking else self._causes(checks)
        advice = seeds_to_decide(self.against_baseline) if status == "inconclusive" else None
        return GateResult(
            status=status,
            exit_code=_EXIT_CODES[status],
            seeds_needed=advice.seeds if advice else None,
            more_seeds=self._more_seeds(advice, command_options) if advice else None,
            causes=causes,
            cautions=[each for each in self._cautions(checks) if each not in causes],
            partial=not self._covers(scope.tasks.keys() | scope.baseline.tasks.keys()),
            sample=None if scope.sample is None else len(scope.sample),
            whole_sample=scope.sample is not None and self._covers(scope.sample),
            screening=scope.candidate.screening or scope.baseline.screening,
            candidates=[run.name for run in scope.runs],
            baselines=[run.name for run in scope.baselines],
            alpha=ALPHA,
            floors=floors,
            comparisons=[*comparisons, *self._other_metrics()],
            allow_missing=spec.allow_missing,
            without_verdict=self.gaps,
            differences=self.changes,
            allow_protocol_change=spec.allow_protocol_change,
        )

    def _more_seeds(self, advice: SeedAdvice, command_options: Mapping[str, Any]) -> MoreSeeds:
        scope = self.scope
        whole = scope.sample or scope.tasks.keys()
        return more_seeds(
            self.spec,
            scope.runs,
            advice.seeds,
            if_alike=advice.if_alike,
            command_options=command_options,
            on_a_subset=not scope.gating_stored_run and not scope.selects_all_of(whole),
        )

    def _missing_evidence(self, unfinished: str | None) -> Iterator[MissingEvidence]:
        scope = self.scope
        if unfinished is not None:
            yield CommandUnfinished(unfinished)
        # Verdicts that are on their way are not missing, so no allowance covers them.
        if pending := [gap for gap in unfinished_items(scope) if gap.cause == "pending"]:
            yield VerdictsPending(len(pending))
        yield from self._too_many_gaps("candidate")
        yield from self._too_many_gaps("baseline")
        if not scope.expected_is_known and not any(task.digest for task in scope.baseline.tasks.values()):
            yield ExpectedTasksUnknown()
        # Before the first call the videos have no hashes yet, so `check_gate` could not tell.
        for first, second in combinations(scope.runs, 2):
            if is_same_run(first, second):
                yield OneSeedTwice(first.name, second.name)
        if self.changes and not self.spec.allow_protocol_change:
            yield BaselineJudgedDifferently()
        unjudged = [target for target, each in self.gated if not each.candidate.has_verdict]
        unjudged += [
            target for target, each in self.compared.measures.items() if not each.baseline.has_verdict
        ]
        if unjudged:
            yield NeverJudged([str(target) for target in dict.fromkeys(unjudged)])

    def _too_many_gaps(self, side: Side) -> Iterator[TooManyGaps]:
        causes = [gap.cause for gap in self.gaps if gap.side == side]
        if len(causes) > self.spec.allow_missing:
            yield TooManyGaps(side, len(causes), self.spec.allow_missing, doubtful="doubtful" in causes)

    def _comparisons(self, *, incomplete: bool) -> list[Comparison]:
        found = self.against_baseline.comparisons(incomplete=incomplete)
        # A subset on which the baseline has nothing to lose must not pass on the strength of a floor.
        nothing_to_lose = all(
            each.status == "blind" and each.target not in self.spec.margins for each in found
        )
        if nothing_to_lose and any(map(self._is_on_a_subset, found)):
            return [replace(each, status="inconclusive") for each in found]
        return found

    def _is_on_a_subset(self, comparison: Comparison) -> bool:
        expected = self.scope.baseline.tasks | self.scope.tasks
        return comparison.tasks < sum(map(comparison.target.covers, expected.values()))

    def _other_metrics(self) -> Iterator[Comparison]:
        """Those that are shown and decide nothing."""
        scope = self.scope
        if not scope.baselines:
            return
        left_out = {each.metric for each in self.compared.left_out}
        for target in map(Target, scope.metrics):
            if target in self.against_baseline.measures or target.metric in left_out:
                continue
            measure = scope.measure(target)
            repeats_one_question = scope.is_share(target.metric) and len(measure.made_of) == 1
            if repeats_one_question or measure.by_rule.all():
                continue
            if not self.spec.allow_protocol_change and protocol_changes(scope, {target: measure}):
                continue
            if pairs := task_pairs(scope.candidate, scope.baseline, target.metric, scope.tasks_for(target)):
                yield not_gated(target, Paired(pairs))

    def _causes(self, checks: Sequence[Floor | Comparison]) -> list[GateCause]:
        if checks and all(check.status == "blind" for check in checks):
            targets = list(dict.fromkeys(str(check.target) for check in checks))
            return [NothingCouldFail(targets, self._remedies_for_blindness())]
        return [
            check.finding
            for status in ("failed", "inconclusive")
            for check in checks
            if check.finding and check.status == status
        ]

    def _remedies_for_blindness(self) -> list[Remedy]:
        if not self.spec.baselines:
            return ["raise_floor", "add_baseline"]
        remedies: list[Remedy] = []
        if self.spec.metrics is not None:
            remedies.append("watch_every_question")
        if self.spec.margins:
            remedies.append("narrow_margins")
        if self.compared.left_out:
            remedies.append("judge_more_criteria")
        return [*remedies, "judge_more_tasks", "add_floor"]

    def _cautions(self, checks: Sequence[Floor | Comparison]) -> Iterator[GateCaution]:
        yield from input_cautions(self.scope, self.whole_runs)
        yield from verdict_cautions(self.scope, self.floors, self.compared.measures)
        yield from cover_cautions(self.scope, self.floors, self.compared)
        yield from (
            check.finding for check in checks if check.finding and check.status in ("passed", "blind")
        )

    def _covers(self, task_ids: set[str]) -> bool:
        """Whether the gate is on all of the protocol, for these tasks."""
        if any(each.metric in REQUIRED_DEFAULTS for each in self.compared.left_out):
            return False
        return self.scope.expected_is_known and self.scope.was_tried(task_ids)
