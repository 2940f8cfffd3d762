"""Artifact: is anything in the video physically impossible?"""

from stevo_plugin.benchmark.submission import Case
from stevo_plugin.criteria.criterion import TEXT, Criterion, Facts, Question, hiding_facts


def plausibility_facts(case: Case) -> Facts:
    return {**hiding_facts(case), "init2final_edit_prompt": case.task.end_state if case.task else ""}


ARTIFACT = Criterion(
    name="artifact",
    report_kind="artifact",
    facts=plausibility_facts,
    questions=(
        Question(
            name="artifact",
            rubric="artifact.jinja",
            evidence={"intended_state_evolution": TEXT, "notes": TEXT},
            good=False,
            failure="something physically impossible happens",
        ),
    ),
)
