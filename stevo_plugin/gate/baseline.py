"""The paired tests against a baseline.

They are run with every gap against the candidate, which decides. They are run again on the worst candidate
there could be, to see whether a check is blind, and with every gap in the candidate's favour, to see whether
only gaps kept it from passing.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from stevo_plugin.gate.findings import (
    CheckFinding,
    DropNotRuledOut,
    DropWithinMargin,
    MarginTooWide,
    SignificantDrop,
    TooFewPasses,
    TooFewScenes,
    TooFewScenesToPass,
)
from stevo_plugin.gate.measure import Measure
from stevo_plugin.gate.result import Comparison, ComparisonStatus
from stevo_plugin.gate.rules import GateRules
from stevo_plugin.gate.spec import Target
from stevo_plugin.scoring.paired import ALPHA, Paired, holm, scenes_needed


@dataclass(frozen=True)
class DropTest:
    paired: Paired
    p_adjusted: float
    level: float
    """What its p-value must reach to fail the gate on its own. Zero if it has given up its share."""
    within_margin: bool
    status: Literal["passed", "inconclusive", "failed"]

    @property
    def significant_alone(self) -> bool:
        return self.paired.p_drop <= self.level


class BaselineCheck:
    """Each measure covers at least one task."""

    def __init__(self, measures: Mapping[Target, Measure], rules: GateRules) -> None:
        self.measures, self.rules = measures, rules
        self.tests = self._tests({target: each.gaps_against_candidate() for target, each in measures.items()})
        self._at_best = self.tests
        if any(each.has_gaps for each in measures.values()):
            self._at_best = self._tests(
                {target: each.gaps_for_candidate() for target, each in measures.items()}
            )

    def comparisons(self, *, incomplete: bool = False) -> list[Comparison]:
        """In a gate that is `incomplete`, a check that depends on the gaps is left open."""
        return [self._comparison(target, incomplete) for target in self.measures]

    @property
    def has_too_few_scenes(self) -> bool:
        """No number of seeds can make up for that."""
        return any(
            self._has_too_few_scenes(target) or test.paired.scenes < self._scenes_to_pass(target)
            for target, test in self.tests.items()
        )

    @cached_property
    def _at_worst(self) -> dict[Target, DropTest]:
        return self._tests({target: each.worst_candidate() for target, each in self.measures.items()})

    def _tests(self, pairings: Mapping[Target, Paired]) -> dict[Target, DropTest]:
        weights = [self._weight(target, paired) for target, paired in pairings.items()]
        adjusted = holm([paired.p_drop for paired in pairings.values()], weights)
        tests = {}
        for (target, paired), weight, p_adjusted in zip(pairings.items(), weights, adjusted, strict=True):
            within_margin = -paired.interval[0] < self.rules.margin(target)
            allowed = within_margin and self.rules.allows_drop(target)
            status: Literal["passed", "inconclusive", "failed"]
            if p_adjusted <= ALPHA and not allowed:
                status = "failed"
            else:
                status = "passed" if within_margin else "inconclusive"
            level = ALPHA * weight / sum(weights) if weight else 0.0
            tests[target] = DropTest(paired, p_adjusted, level, within_margin, status)
        return tests

    def _weight(self, target: Target, paired: Paired) -> int:
        # After Tarone, a metric that cannot be significant at any level gives up its share. Counting both
        # sides' passes keeps the test exact, and lets no worse result make the correction stricter.
        if self.rules.default_metrics and paired.scenes_with_a_pass < scenes_needed(ALPHA):
            return 0
        return self.rules.weight(target)

    def _comparison(self, target: Target, incomplete: bool) -> Comparison:
        test, measure = self.tests[target], self.measures[target]
        gaps_decide = test.status not in ("passed", self._at_best[target].status)
        status, finding = self._outcome(target, gaps_decide)
        if incomplete and gaps_decide and not isinstance(finding, TooFewScenes):
            status = "incomplete"
        return replace(
            not_gated(target, test.paired),
            status=status,
            finding=finding,
            gaps=len(measure.gaps(measure.candidate)),
            baseline_gaps=len(measure.gaps(measure.baseline)),
            p_value=test.paired.p_drop,
            p_adjusted=test.p_adjusted,
            margin=self.rules.margin(target),
            detectable_drop=None if status == "blind" else self._detectable_drop(target),
            seed_rates=measure.candidate.lowest.mean(axis=0).tolist(),
            baseline_seed_rates=measure.baseline.highest.mean(axis=0).tolist(),
        )

    def _outcome(self, target: Target, gaps_decide: bool) -> tuple[ComparisonStatus, CheckFinding | None]:
        name, test = str(target), self.tests[target]
        paired = test.paired
        if test.status == "failed":
            return "failed", SignificantDrop(name, paired.baseline, paired.candidate, gaps_decide)
        if self._has_too_few_scenes(target):
            return "inconclusive", TooFewScenes(name, paired.scenes, self._fewest_scenes())
        if test.status == "passed" and paired.scenes < (needed := self._scenes_to_pass(target)):
            return "inconclusive", TooFewScenesToPass(name, paired.scenes, needed, self.rules.margin(target))
        if test.status == "inconclusive":
            margin = self.rules.margin(target)
            return "inconclusive", DropNotRuledOut(name, -paired.interval[0], margin, gaps_decide)
        if blindness := self._blindness(target):
            return "blind", blindness
        if test.p_adjusted <= ALPHA:
            return "passed", DropWithinMargin(name, paired.baseline, paired.candidate)
        return "passed", None

    def _has_too_few_scenes(self, target: Target) -> bool:
        return self.rules.requires(target) and self.tests[target].paired.scenes < self._fewest_scenes()

    def _fewest_scenes(self) -> int:
        """With fewer, not even the metric with the largest share could fail."""
        weights = [self.rules.weight(target) for target in self.measures]
        return scenes_needed(ALPHA * max(weights) / sum(weights))

    def _scenes_to_pass(self, target: Target) -> int:
        """The interval is approximate, and too narrow where almost nothing flips. This bound is exact.

        A model that loses all of a few scenes and nothing else drops by the margin. A pass needs enough
        scenes that one of those few would have been among them.
        """
        margin, paired = self.rules.margin(target), self.tests[target].paired
        if margin >= paired.baseline:
            return 0
        gain = max(0.0, paired.difference)
        share_lost = (margin + gain) / (paired.baseline + gain)
        return math.ceil(math.log(ALPHA) / math.log(1 - share_lost))

    def _blindness(self, target: Target) -> MarginTooWide | TooFewPasses | None:
        """Why even a candidate that failed everything would pass this check."""
        worst = self._at_worst[target]
        if not worst.within_margin:
            return None
        if self.rules.allows_drop(target):
            return MarginTooWide(str(target), -worst.paired.difference)
        # One that Holm's later steps could still fail would only follow another, and so never decides.
        if worst.significant_alone:
            return None
        return TooFewPasses(str(target), worst.paired.scenes_with_a_drop)

    def _detectable_drop(self, target: Target) -> float | None:
        test, worst = self.tests[target], self._at_worst[target].paired
        if worst.p_drop > test.level:
            return None
        return min(-worst.difference, test.paired.detectable_drop(test.level))


def not_gated(target: Target, paired: Paired) -> Comparison:
    """The change alone, with no test."""
    return Comparison(
        metric=target.metric,
        category=target.category,
        status="not gated",
        baseline_rate=paired.baseline,
        candidate_rate=paired.candidate,
        difference=paired.difference,
        ci95=[round(bound, 6) for bound in paired.interval],
        p_value=None,
        p_adjusted=None,
        margin=None,
        detectable_drop=None,
        tasks=paired.tasks,
        scenes=paired.scenes,
        flipped_down=paired.flipped(-1),
        flipped_up=paired.flipped(1),
    )
