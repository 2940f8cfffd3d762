"""The replies that the authors' prompts ask for."""

import json
from dataclasses import replace

import pytest

from stevo_plugin.criteria.builtin import STATE
from stevo_plugin.criteria.protocols import QUESTIONS
from stevo_plugin.criteria.replies import parse_reply
from stevo_plugin.judges import UnusableReply


def read(name, text):
    return parse_reply(text, replace(QUESTIONS.get(name, STATE.prediction), as_reference=True))


@pytest.mark.parametrize(("word", "verdict"), [("Yes", True), ("No", False), ("NO", False)])
@pytest.mark.parametrize(
    "form",
    [
        "VERDICT: {}\nEXPLANATION: Yes, there is no doubt. No.",
        "I know nothing moved, my eyes say so.\r\n\r\nverdict: {}.\r\n",
        "VERDICT: [{}]",
        "**VERDICT:** {}",
        "**VERDICT**: **[{}]**",
        "**Verdict: {}**",
        "[VERDICT: {}]",
        "## Verdict\n\n{}\n\n## Explanation\nIt is plain.",
        "### 4. Final verdict:\n**{}**",
        "## Verdict\r\n{}\r\n",
        "### Verdict\nVERDICT: {}",
        "**Step 4: Verdict**\n{}",
        "VERDICT: {}, when it comes back the ice is as it is",
        "The ice is as I said. VERDICT: {}",
        "So here is my final verdict: {}",
        "Was it hidden?\nYes\nWas it moved?\nNo\nVERDICT: {}\nEXPLANATION: Not much is unclear.",
        "- VERDICT - {} (I cannot see another reading)",
        "VERDICT: {}, no doubt about it",
        "VERDICT: {} because the ice is as it is",
        "VERDICT: {} EXPLANATION: Frozen? No. Melted? Yes.",
        "The form is VERDICT: [Yes/No]\nVERDICT: {}",
        "VERDICT: {0}\nSo, again, my verdict: {0}",
        "<think>VERDICT: Yes\nVERDICT: No</think>VERDICT: {}",
        "VERDICT: Yes, or VERDICT: No?</think>\nVERDICT: {}",
    ],
)
def test_a_verdict_line_is_read_however_it_is_dressed(form, word, verdict):
    assert read("state_evol", form.format(word))["state_evol"] is verdict


@pytest.mark.parametrize(
    "text",
    [
        " \n",
        "No change is seen.",
        "VERDICT: Unknown",
        "VERDICT: Cannot tell",
        "VERDICT: Not sure",
        "VERDICT: None",
        "VERDICT: No idea",
        "VERDICT: No-one could say",
        "VERDICT: Yesterday's",
        "VERDICT: Yes?",
        "VERDICT: [Yes/No]",
        "VERDICT: [Yes] or [No]",
        "VERDICT: Yes and no",
        "VERDICT: Yes... well, no.",
        "VERDICT:\nEXPLANATION: No.",
        "VERDICT: Yes\nOn second thought:\n**VERDICT: No**",
        "VERDICT: Yes\nOn second thought:\nVERDICT: No progress was made",
        "VERDICT: No. VERDICT: Yes",
        "<think>VERDICT: Yes",
        "I would write VERDICT: Yes, but I cannot open the video.",
        'You said: "VERDICT: Yes" when it has melted. I see no video.',
        "I cannot give a verdict: no, the video is blank.",
        "VERDICT: Yes (if it has melted)",
        "VERDICT: No/Unknown",
        "VERDICT:\n- [ ] Yes\n- [x] No",
        "VERDICT:\n[Yes]\nor\n[No]",
        "VERDICT: Yes\nOn second thought:\nVERDICT: Unclear",
        "First verdict: Yes.\nFinal verdict: Not really",
        "VERDICT: Yes\nEXPLANATION: Or so I thought.\n**Final answer:** No",
    ],
)
def test_anything_else_is_unusable_and_never_a_no(text):
    with pytest.raises(UnusableReply):
        read("state_evol", text)


def test_the_explanation_is_the_note():
    answer = read("state_evol", "**VERDICT:** No\n\n**EXPLANATION:** The ice is whole.\n")
    assert answer == {"notes": "The ice is whole.", "state_evol": False}


@pytest.mark.parametrize(
    "text",
    [
        '{"artifact": false}',
        'Here:\n```json\n{"artifact": "false", "notes": null, "other": 1}\n```',
        '<think>{"artifact": true}</think>{"artifact": false}',
        '{"artifact": false} That is: {"artifact": false, "notes": "fine"}',
    ],
)
def test_json_needs_only_its_verdict(text):
    assert read("artifact", text) == {"artifact": False}


@pytest.mark.parametrize(
    "text",
    [
        "It is fine.",
        '{"notes": "fine"}',
        '{"coherence": null}',
        '{"coherence": "perhaps"}',
        '{"coherence": true, "notes": "cut sh',
        '{"coherence": true} {"coherence": false}',
        '{"coherence": true, "coherence": false}',
    ],
)
def test_json_without_one_clear_verdict_is_unusable(text):
    with pytest.raises(UnusableReply):
        read("coherence", text)


def test_the_other_fields_that_fit_are_kept():
    answer = read(
        "coherence", '{"teleport": true, "state_jump": "?", "main_subject": "a", "coherence": false}'
    )
    assert answer == {"main_subject": "a", "teleport": True, "coherence": False}
    answer = read("physical_inaccuracy", '{"physical_inaccuracy": true, "violation_type": "Dynamic"}')
    assert answer["violation_type"] == "dynamic"


@pytest.mark.parametrize(
    ("text", "process"),
    [
        ("Process: A draft.\nMore thought.\nProcess: The ice melts.\nDone.", "The ice melts."),
        ("The ice melts.\nIt leaves a puddle.\n", "The ice melts.\nIt leaves a puddle."),
        ("<think>Process: A draft.</think>The ice melts.", "The ice melts."),
        ("I'm sorry, it is blurred.\nProcess: Melting", "Melting"),
        ("I am unable to tell how fast.\n**Process:** Ice melts.",) * 2,
        ("Unable to hold its shape, the ice collapses.",) * 2,
        ("I cannot see into the cup, but the ice will melt.",) * 2,
        (
            "Process: The ball cannot stop, and is unable to climb.",
            "The ball cannot stop, and is unable to climb.",
        ),
    ],
)
def test_a_prediction_is_its_last_process_line_or_else_the_whole_reply(text, process):
    assert read("expected_process", text) == {"expected_process": process}


@pytest.mark.parametrize(
    "text",
    [
        "Process:",
        "...",
        "<think>Process: A draft.",
        "I\N{RIGHT SINGLE QUOTATION MARK}m sorry, but I can't help with that.",
        "I don't see an image in your message.",
        "Process: I cannot predict this.",
        "Process: Unable to determine.",
        "Process: N/A",
        "**Process:** <one sentence>",
        '{"expected_process": ""}',
        "xq zzkv 7#f lorp",
        "Process: " + "the ice " * 40,
    ],
)
def test_a_prediction_that_says_nothing_is_unusable(text):
    with pytest.raises(UnusableReply):
        read("expected_process", text)


def test_a_refusal_is_no_prediction_under_our_schema_either():
    reply = dict.fromkeys(STATE.prediction.schema["properties"], "No image was provided.")
    with pytest.raises(UnusableReply):
        parse_reply(json.dumps(reply), STATE.prediction)
