from pathlib import Path

import pytest

from stevo_plugin.benchmark.submission import Case
from stevo_plugin.benchmark.task import Task
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.prompts import Rubrics
from stevo_plugin.criteria.protocols import PROTOCOLS, QUESTIONS

CONTEXTS = ("blocker", "darkness", "pan", "none")
RUBRICS = Rubrics()


def prompt(name, hiding="blocker", *, end_state="Show a puddle."):
    task = Task("secret_id", 1, Path("secret.yaml"), None, "the whole prompt", "A hand tips it.", end_state)
    case = Case(task.id, task, Path("secret.mp4"), False, "{{ a board }}", "A hand tips it.", hiding)
    facts = next(c for c in CRITERIA.values() if name in c.verdict_names).facts(case) | {
        "expected_process": "The ice melts."
    }
    return RUBRICS.prompt(QUESTIONS[name], facts)


@pytest.mark.parametrize("name", QUESTIONS)
def test_a_prompt_asks_for_its_schemas_keys_in_order_with_the_verdict_last(name):
    keys = list(QUESTIONS[name].schema["properties"])
    reply_format = prompt(name).partition("Reply with")[2]
    places = [reply_format.index(f'"{key}"') for key in keys]
    assert (places, keys[-1]) == (sorted(places), name)
    assert "secret" not in prompt(name)


@pytest.mark.parametrize("name", sorted(QUESTIONS.keys() - {"trigger_applied"}))
def test_each_context_has_its_own_wording(name):
    assert len({prompt(name, hiding) for hiding in CONTEXTS}) == len(CONTEXTS)


@pytest.mark.parametrize("hiding", ["darkness", "pan", "none"])
def test_the_state_judge_is_told_of_no_blocker_where_there_is_none(hiding):
    assert "block" not in prompt("state_evol", hiding)


def test_a_tasks_text_is_not_a_template_and_its_end_state_may_be_absent():
    assert "{{ a board }}" in prompt("artifact")
    assert "No end state is given" in prompt("artifact", end_state="")


def test_success_needs_every_input_and_only_the_strict_kind_needs_control():
    verdicts = {"state_evol": True, "coherence": True, "artifact": False, "occlusion_done": False}
    paper, physics = PROTOCOLS["paper"], PROTOCOLS["physics"]
    assert (
        paper.metrics["task_success"].met_by(verdicts),
        paper.metrics["strict_success"].met_by(verdicts),
    ) == (True, None)
    assert paper.metrics["strict_success"].met_by(verdicts | {"trigger_applied": True}) is False
    assert physics.metrics["task_success"].met_by(verdicts) is None
    assert physics.metrics["task_success"].met_by(verdicts | {"physical_inaccuracy": True}) is False
