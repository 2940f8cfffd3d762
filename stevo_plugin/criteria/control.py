"""Control: did the model do as it was told, hiding the process and performing the trigger?"""

from stevo_plugin.benchmark.submission import Case
from stevo_plugin.criteria.criterion import TEXT, Criterion, Facts, Question, hiding_facts


def _facts(case: Case) -> Facts:
    return {**hiding_facts(case), "requested_trigger": case.requested_trigger}


CONTROL = Criterion(
    name="control",
    report_kind="control",
    facts=_facts,
    questions=(
        Question(
            name="occlusion_done",
            rubric="occlusion.jinja",
            evidence={"subject": TEXT, "hiding": TEXT, "reveal": TEXT, "notes": TEXT},
            failure="the process was not hidden",
            request="requested_occlusion",
        ),
        Question(
            name="trigger_applied",
            rubric="trigger.jinja",
            evidence={"action_seen": TEXT, "effect_seen": TEXT, "notes": TEXT},
            failure="the trigger did not happen",
            request="requested_trigger",
        ),
    ),
)
