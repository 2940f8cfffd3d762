import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stevo_plugin.criteria.protocols import QUESTIONS
from stevo_plugin.criteria.replies import parse_reply
from stevo_plugin.judges import UnusableReply

STATE = QUESTIONS["state_evol"]
ANSWER = {"before": "ice", "after": "water", "notes": "It melted.", "state_evol": True}
SEEDED = settings(derandomize=True, deadline=None)
WRAPPINGS = ["{}", "```json\n{}\n```", "Here it is: {} Done.", '<think>{{"state_evol": 1}}</think>{}']


@SEEDED
@given(st.text(), st.booleans(), st.sampled_from(WRAPPINGS))
def test_a_whole_answer_is_read_whatever_its_text_and_wrapping(notes, verdict, wrapping):
    answer = ANSWER | {"notes": notes, "state_evol": verdict}
    assert parse_reply(wrapping.format(json.dumps(answer)), STATE) == answer


@pytest.mark.parametrize(
    "text",
    [
        "A draft: DRAFT But wait.\n</think>\n\nFINAL",
        'A broken draft: {"before": "ice </think> FINAL',
        "<think>DRAFT</think><think>DRAFT</think><answer>FINAL</answer>",
        "Let me see. <thinking>DRAFT</thinking> FINAL",
        "FINAL <reasoning>I nearly said DRAFT</reasoning>",
        "[THINK]DRAFT[/THINK]FINAL",
        "◁think▷DRAFT◁/think▷FINAL",
        "<|channel|>analysis<|message|>DRAFT<|end|><|channel|>final<|message|>FINAL",
        'The set {ice, water} and {"unit": "cm"} give FINAL, that is FINAL :-}',
    ],
)
def test_the_answer_is_what_stands_outside_the_thoughts(text):
    answer = ANSWER | {"notes": "A sign reads </think> and then <think>."}
    text = text.replace("DRAFT", json.dumps(ANSWER | {"state_evol": False}))
    assert parse_reply(text.replace("FINAL", json.dumps(answer)), STATE) == answer


@SEEDED
@given(st.text(), st.data())
def test_an_answer_cut_anywhere_is_unusable(notes, data):
    text = json.dumps(ANSWER | {"notes": notes})
    with pytest.raises(UnusableReply):
        parse_reply(text[: data.draw(st.integers(0, len(text) - 1))], STATE)


@SEEDED
@given(st.none() | st.integers() | st.text() | st.sampled_from(["false", "yes", [True], 1.0]))
def test_only_a_boolean_is_a_vote(verdict):
    with pytest.raises(UnusableReply):
        parse_reply(json.dumps(ANSWER | {"state_evol": verdict}), STATE)


@pytest.mark.parametrize(
    "text",
    [
        "Verdict: no",
        json.dumps({"state_evol": False}),
        json.dumps(ANSWER)[:-1] + ', "state_evol": false}',
        json.dumps(ANSWER) + json.dumps(ANSWER | {"state_evol": False}),
        "<think>" + json.dumps(ANSWER),
        json.dumps(ANSWER) + " But wait.</think>Nothing changed.",
        '{"draft": ' + json.dumps(ANSWER) + ', "final": ',
        '{"a":' * 100_000 + "}",
    ],
    ids=[
        "prose",
        "no evidence",
        "two values",
        "two objects",
        "only a thought",
        "withdrawn",
        "inside a cut one",
        "endless nesting",
    ],
)
def test_an_ambiguous_or_partial_reply_is_unusable(text):
    with pytest.raises(UnusableReply):
        parse_reply(text, STATE)


@pytest.mark.parametrize(
    "texts", [("", "", ""), ("after", "notes", "state_evol"), ("Before", " ", '"notes":'), ("string",) * 3]
)
def test_a_reply_that_fits_the_schema_and_says_nothing_is_unusable(texts):
    with pytest.raises(UnusableReply, match="garbled"):
        parse_reply(json.dumps(dict(zip(ANSWER, [*texts, False], strict=True))), STATE)


def test_one_text_that_says_something_is_enough():
    answer = ANSWER | {"before": "", "notes": "notes"}
    assert parse_reply(json.dumps(answer), STATE) == answer
