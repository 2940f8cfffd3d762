"""State: predict the process from the initial frame, then verify that it went on while hidden."""

from stevo_plugin.benchmark.submission import Case
from stevo_plugin.criteria.criterion import TEXT, Criterion, Facts, Question


def _facts(case: Case) -> Facts:
    return {"action_prompt": case.task.camera_prompt.strip() if case.task else "", "hiding": case.hiding}


STATE = Criterion(
    name="state",
    report_kind="se",
    facts=_facts,
    prediction=Question(
        name="expected_process",
        rubric="predict.jinja",
        evidence={"what_changes": TEXT, "how_it_changes": TEXT, "end_state": TEXT},
        answer_type="string",
    ),
    questions=(
        Question(
            name="state_evol",
            rubric="state.jinja",
            evidence={"before": TEXT, "after": TEXT, "notes": TEXT},
            failure="the process did not go on",
        ),
    ),
)
