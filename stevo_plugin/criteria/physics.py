"""Physics: the one question that stands for artifact and coherence in the `physics` protocol."""

from stevo_plugin.criteria.artifact import plausibility_facts
from stevo_plugin.criteria.criterion import TEXT, Criterion, Question

PHYSICS = Criterion(
    name="physics",
    report_kind="physics",
    facts=plausibility_facts,
    questions=(
        Question(
            name="physical_inaccuracy",
            rubric="physics.jinja",
            evidence={
                "intended_state_evolution": TEXT,
                "notes": TEXT,
                "violation_type": {**TEXT, "enum": ["instantaneous", "dynamic", "continuity", "none"]},
            },
            good=False,
            failure="the visible physics is wrong",
        ),
    ),
)
