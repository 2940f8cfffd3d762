"""The built-in criteria as the reference asks them: with the authors' prompts, about the same strings."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

from stevo_plugin.benchmark.hiding import reference_occlusion
from stevo_plugin.benchmark.submission import Case
from stevo_plugin.criteria.checkout import Checkout, PromptFunction
from stevo_plugin.criteria.criterion import Answered, Criterion, Facts, Question


def as_the_authors_ask(criterion: Criterion, checkout: Checkout) -> Criterion:
    """Its diagnosis, for which they have no prompt, stays ours."""
    return _reworded(criterion, tuple(checkout.functions[each.name] for each in criterion.asked))


@cache
def _reworded(criterion: Criterion, functions: tuple[PromptFunction, ...]) -> Criterion:
    questions = {
        question.name: _question(question, function)
        for question, function in zip(criterion.asked, functions, strict=True)
    }
    reworded = replace(
        criterion,
        questions=tuple(questions[name] for name in criterion.verdict_names),
        facts=partial(_facts, criterion),
        task_keys=partial(_task_keys, criterion),
    )
    if criterion.prediction is None:
        return reworded
    prediction = questions[criterion.prediction.name]
    return replace(reworded, prediction=prediction, vote_keys=partial(_state_keys, criterion))


def _question(question: Question, function: PromptFunction) -> Question:
    return replace(question, as_reference=True, prompt_function=function)


def _as_the_reference_reads(case: Case) -> Case:
    """It knows nothing of `evaluation.hiding` and `evaluation.expected_process`."""
    if case.task is None:
        return case
    task = replace(case.task, end_state=" ".join(case.task.end_state.split()), expected_process="")
    return replace(case, task=task, requested_occlusion=reference_occlusion(task, camera=case.camera))


def _facts(criterion: Criterion, case: Case) -> Facts:
    facts = criterion.facts(_as_the_reference_reads(case))
    if criterion.prediction:
        facts |= {"action_prompt": facts["action_prompt"] or None, "camera_controlled": case.camera}
    return facts


def _task_keys(criterion: Criterion, case: Case) -> dict[str, Any]:
    return criterion.task_keys(_as_the_reference_reads(case))


def _state_keys(criterion: Criterion, answered: Mapping[str, Answered], case: Case) -> dict[str, Any]:
    """The prediction is prose, so its full form is the reply itself."""
    assert criterion.vote_keys is not None
    keys = criterion.vote_keys(answered, _as_the_reference_reads(case))
    return keys | {"expected_process_full": answered["expected_process"].raw_text}
