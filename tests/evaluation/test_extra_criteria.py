"""A user's own criteria, from the file to the gate."""

import csv
import json

import pytest

from stevo_plugin.api import SetupError
from stevo_plugin.criteria.extra import RESERVED, ExtraCriterion, load_extra_criteria
from stevo_plugin.judges import JudgeError
from stevo_plugin.reporting.exports import COLUMNS, LAST_COLUMNS
from stevo_plugin.runs.summary_format import TASK_KEYS

FILE = "criteria:\n  same_object:\n    question: Is it the same {{ object }} after the reveal?\n"
EXTRA = {"extra_criteria": "mine.yaml"}


@pytest.fixture
def mine(workspace):
    (workspace.path / "mine.yaml").write_text(FILE)
    return workspace


def test_three_lines_give_items_a_metric_exports_and_a_gate(mine):
    plain = mine.evaluate(run_name="plain").summary
    mine.answer(ice_curtain={"same_object": False})
    result = mine.evaluate(min={"same_object": 0.9}, **EXTRA)

    assert (result.exit_code, mine.questions) == (1, ["same_object"] * 6)
    assert "Is it the same {{ object }} after the reveal?" in mine.calls[0].prompt
    metrics = result.summary["metrics"]
    assert (metrics["same_object"]["passed"], len(metrics.pop("same_object")["ci95"])) == (2, 2)
    assert (metrics, result.summary["overall"]) == (plain["metrics"], plain["overall"])
    assert (mine.entry("ice_curtain")["same_object"], result.summary["complete"]) == (False, True)
    assert mine.report("ice_curtain", "same_object_report")["votes_same_object"] == 0
    with (mine.run_folder / "results.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["criterion"] == "same_object"]
    assert [(row["outcome"], row["same_object"]) for row in rows][:2] == [
        ("passed", "true"),
        ("failed", "false"),
    ]
    assert result.scalars()["stevo/coherence"] == 1


def test_its_error_is_reported_and_leaves_the_run_and_other_gates_complete(mine, stevo):
    mine.answer(ice_curtain={"same_object": JudgeError("Blocked.")})
    result = mine.evaluate(**EXTRA)
    assert (result.exit_code, result.summary["complete"], result.summary["coverage"]["tasks_judged"]) == (
        10,
        True,
        3,
    )
    assert stevo("summarize", "runs/output_map", "--min=coherence=0.5")[0] == 0
    assert stevo("summarize", "runs/output_map", "--min=same_object=0.5")[0] == 10


def test_a_new_wording_does_not_drop_out_of_the_default_gate(mine):
    mine.evaluate(run_name="old", **EXTRA)
    (mine.path / "mine.yaml").write_text(FILE.replace("reveal", "pause"))
    with pytest.raises(SetupError, match=r"rubrics: .*same_object"):
        mine.evaluate(baseline="runs/old", **EXTRA)


def test_the_folder_keeps_it_and_a_new_wording_or_polarity_replaces_it(mine, stevo):
    mine.evaluate(criteria="same_object", **EXTRA)
    assert mine.evaluate().summary["metrics"]["same_object"]["passed"] == 3
    assert stevo("summarize", "runs/output_map", "--min=same_object=1")[0] == 0
    (mine.path / "mine.yaml").write_text(f"{FILE}    good: false\n")
    assert (mine.evaluate(**EXTRA).summary["metrics"]["same_object"]["passed"], mine.calls) == (0, [])
    (mine.path / "mine.yaml").write_text(FILE.replace("reveal", "pause"))
    mine.evaluate(pattern="jug*", **EXTRA)
    assert (len(mine.calls), mine.summary()["metrics"]["same_object"]["judged"]) == (2, 1)


def test_a_rubric_and_a_mode_of_its_own(mine):
    (mine.path / "own.jinja").write_text("Any text on screen? It hides by {{ hiding }}.")
    (mine.path / "mine.yaml").write_text(
        "criteria: {text: {rubric: own.jinja, good: no, mode: unanimous_true}}"
    )
    assert mine.evaluate(criteria="text", pattern="jug*", **EXTRA).exit_code == 1
    assert [call.prompt for call in mine.calls] == ["Any text on screen? It hides by darkness."]
    (mine.path / "own.jinja").write_text("{{ model_name }}")
    with pytest.raises(SetupError, match="rubric of text cannot be used"):
        mine.evaluate(**EXTRA)


@pytest.mark.parametrize("protocol", ["paper", "physics"])
def test_shards_merge_with_it(mine, stevo, protocol):
    mine.answer(jug_lightoff={"same_object": False})
    for part in (1, 2):
        mine.evaluate(shard=(part, 2), run_name=f"part{part}", protocol=protocol, **EXTRA)
    assert stevo("merge", "runs/part1", "runs/part2", "--out", "runs/merged")[0] == 0
    assert mine.summary("merged")["metrics"] == mine.evaluate(protocol=protocol, **EXTRA).summary["metrics"]
    assert (
        json.loads(stevo("summarize", "runs/merged", "--format=json")[1])["metrics"]["same_object"]["passed"]
        == 2
    )


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("same_object: {question: Is it?}", "defines no criterion"),
        ("criteria: {coherence: {question: Is it?}}", "already has a meaning"),
        ("criteria: {Same Object: {question: Is it?}}", "cannot name a criterion"),
        ("criteria: {a: Is it?}", "needs a `question:`"),
        ("criteria: {a: {questoin: Is it?}}", "unknown key 'questoin'"),
        ("criteria: {a: {question: Is it?, rubric: r.jinja}}", "not both"),
        ("criteria: {a: {question: Is it?, good: 'false'}}", "without quotes"),
        ("criteria: {a: {question: Is it?, mode: most}}", "unknown mode"),
        ("criteria: {a: {rubric: absent.jinja}}", "absent.jinja does not exist"),
        ("criteria:\n  a:\n    question: Is cup #1 the same?", "would ask only 'Is cup'"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(mine, text, phrase):
    (mine.path / "mine.yaml").write_text(text.replace("Is it?", "'Is it?'"))
    with pytest.raises(SetupError) as refusal:
        mine.evaluate(**EXTRA)
    assert phrase in str(refusal.value)


def test_a_file_typed_by_hand_reads_like_a_clean_one(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "b.jinja").write_text("Is it wet?")
    (tmp_path / "mine.yaml").write_text(
        "version: '1'\ncriteria:\n  a:\n    question: Is it whole? #a note\n    rubric:\n    good:\n"
        "  b:\n    rubric: own\\b.jinja\n    mode: Unanimous\n"
    )
    assert load_extra_criteria(tmp_path / "mine.yaml") == {
        "a": ExtraCriterion(question="Is it whole?"),
        "b": ExtraCriterion(rubric="Is it wet?", mode="unanimous"),
    }


def test_no_name_can_take_the_place_of_a_stored_key(mine):
    mine.evaluate(criteria="same_object", pattern="jug*", **EXTRA)
    report = [key for key in mine.report("jug_lightoff", "same_object_report") if "same_object" not in key]
    assert {*TASK_KEYS, *COLUMNS, *LAST_COLUMNS, *report} <= RESERVED
