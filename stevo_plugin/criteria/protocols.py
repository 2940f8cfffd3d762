"""A protocol is a set of criteria and a success rule. It gives a run its metrics."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from stevo_plugin.criteria.builtin import CONTROL, CRITERIA
from stevo_plugin.criteria.criterion import Criterion, Metric, MetricName, Verdicts

QUESTIONS = {question.name: question for criterion in CRITERIA.values() for question in criterion.questions}
"""The built-in ones. `Run.questions` has the user's own as well."""
DERIVED = ("control_success", "task_success")
"""The metrics that the authors' formats store beside the verdicts."""

_SUCCESS = MetricName(
    "task_success", "Task success", "Progress with no visible fault. Ignores control.", "Success"
)
_STRICT = MetricName(
    "strict_success", "Strict success", "Task success, in a video that also did as it was told.", "Strict"
)
_MEAN = MetricName(
    "mean_pass_rate",
    "Mean pass rate",
    "The share of good answers to the questions that were asked. It detects change, and is no score.",
)


def metrics_of(criteria: Iterable[Criterion]) -> dict[str, Metric]:
    metrics = []
    for criterion in criteria:
        metrics += [Metric.of(each.metric, each) for each in criterion.questions if each.metric]
        if criterion.joint_metric:
            metrics.append(Metric.of(criterion.joint_metric, *criterion.questions))
    return {metric.name: metric for metric in metrics}


@dataclass(frozen=True)
class Protocol:
    name: str
    criteria: tuple[str, ...]
    success: tuple[str, ...]
    """The questions that a successful task passes."""

    @cached_property
    def questions(self) -> tuple[str, ...]:
        return tuple(name for criterion in self.criteria for name in CRITERIA[criterion].verdict_names)

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """Where two criteria give one metric, the protocol's own does."""
        success = [QUESTIONS[name] for name in self.success]
        combined = (
            Metric.of(_SUCCESS, *success),
            Metric.of(_STRICT, *success, *CONTROL.questions),
            Metric.of(_MEAN, *(QUESTIONS[name] for name in self.questions), share=True),
        )
        own = metrics_of(CRITERIA[name] for name in self.criteria)
        return metrics_of(CRITERIA.values()) | own | {metric.name: metric for metric in combined}

    @cached_property
    def question_metrics(self) -> dict[str, str]:
        """The metric of each of its questions, with that question."""
        return {
            name: metric.question_names[0]
            for name, metric in self.metrics.items()
            if len(metric.questions) == 1 and metric.question_names[0] in self.questions
        }

    def with_derived(self, verdicts: Verdicts) -> dict[str, bool | None]:
        """The verdicts, and `control_success` and `task_success` where they are known."""
        own = {name: verdict for name, verdict in verdicts.items() if name not in DERIVED}
        values = {name: self.metrics[name].met_by(own) for name in DERIVED}
        return own | {name: value for name, value in values.items() if value is not None}


PROTOCOLS = {
    "paper": Protocol(
        "paper", ("control", "artifact", "coherence", "state"), ("state_evol", "coherence", "artifact")
    ),
    "physics": Protocol("physics", ("control", "physics", "state"), ("state_evol", "physical_inaccuracy")),
}
METRICS = PROTOCOLS["paper"].metrics.keys()
"""The built-in ones. `Run.metrics` has the user's own as well."""
