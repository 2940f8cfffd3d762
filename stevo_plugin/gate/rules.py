"""What each gated metric is held to: its margin, and its share of the 5% for false alarms."""

from collections.abc import Mapping
from dataclasses import dataclass

from stevo_plugin.gate.spec import REQUIRED_DEFAULTS, Target

DEFAULT_MARGIN = 0.20
DEFAULT_MARGINS = {"mean_pass_rate": 0.10}
"""The mean moves less than any one question, and is measured more closely."""
DEFAULT_WEIGHTS = {"state_progress": 4, "mean_pass_rate": 3}
"""How the default gate shares its 5%; any other metric has 1. Progress is what the benchmark is for, and has
the fewest passes to lose. The mean sees a small drop in everything. With a third, six scenes can fail a gate.
"""


@dataclass(frozen=True)
class GateRules:
    margins: Mapping[Target, float]
    """The user's own."""
    default_metrics: bool
    """The user named no metrics to gate."""

    def margin(self, target: Target) -> float:
        return self.margins.get(target, DEFAULT_MARGINS.get(target.metric, DEFAULT_MARGIN))

    def weight(self, target: Target) -> int:
        return DEFAULT_WEIGHTS.get(str(target), 1) if self.default_metrics else 1

    def allows_drop(self, target: Target) -> bool:
        """Only the user's own margin passes a significant drop that lies within it."""
        return target in self.margins

    def requires(self, target: Target) -> bool:
        return not self.default_metrics or target in self.margins or target.metric in REQUIRED_DEFAULTS
