import json
from xml.etree import ElementTree

import pytest

from tests.support.judge_server import KEY, Fault
from tests.support.project import ALONE_AND_DISTRIBUTED, CALLS, TASKS
from tests.support.samples import write_outputs


@ALONE_AND_DISTRIBUTED
def test_a_run_goes_from_task_files_to_every_report(project, workers):
    project.answer(ice_curtain={"state_evol": False}, jug_lightoff={"trigger_applied": False})
    result = project.judge(workers, "--json-report", "--junitxml=junit.xml")

    assert result.ret == 1
    result.assert_outcomes(passed=10, failed=2)
    result.stdout.fnmatch_lines(
        [
            "the process did not go on (state_evol: 0 of 2 voted true, 3 planned)",
            "  false: The stand-in's account of notes.",
            "Continuous evolution * 2 * 50.0 *",
            "Coverage: 3 of 3 tasks judged. The run is complete.",
            f"This run: {CALLS} calls, * tokens in, * out, $0.*",
            "Results: runs/output_map/summary.json",
        ]
    )
    assert "Traceback" not in result.text
    assert "warning" not in result.text.lower()
    assert len(project.calls) == CALLS
    assert len(project.server.uploads) == 3
    assert project.server.live_files == []

    summary = project.summary()
    assert (summary["schema_version"], summary["complete"], summary["gate"]) == (1, True, None)
    assert summary["coverage"] == {"tasks_expected": 3, "tasks_judged": 3, "missing": [], "errors": []}
    assert summary["overall"] == {
        "num_tasks": 3,
        "avg_occlusion_done": 1,
        "avg_trigger_applied": 2 / 3,
        "avg_artifact": 0,
        "avg_coherence": 1,
        "avg_control_success": 2 / 3,
        "avg_state_evol_success": 2 / 3,
        "avg_task_success": 2 / 3,
    }
    assert summary["by_level"]["1"]["avg_task_success"] == 0.5
    assert summary["metrics"]["physical_plausibility"]["rate"] == 1
    assert summary["metrics"]["strict_success"]["passed"] == 1
    assert summary["by_occlusion"]["darkness"]["action_control"]["rate"] == 0
    assert summary["usage"]["calls"] == CALLS
    assert summary["model_versions"]["state"] == ["gemini-3.1-pro-preview"]
    assert [entry["task_id"] for entry in summary["tasks"]] == list(TASKS)

    report = json.loads((project.path / ".report.json").read_text())
    item = next(test for test in report["tests"] if test["nodeid"].endswith("test_state[ice_curtain]"))
    assert item["nodeid"] == "benchmark_tests/test_criteria.py::test_state[ice_curtain]"
    assert item["metadata"] == {
        "task": "ice_curtain",
        "scene": "ice",
        "level": 1,
        "category": "continuous",
        "criterion": "state",
        "verdict": False,
        "answers": {"state_evol": False},
        "tally": {"state_evol": {"yes": 0, "cast": 2, "planned": 3}},
    }
    assert report["stevo"]["metrics"] == summary["metrics"]

    junit = ElementTree.parse(project.path / "junit.xml")
    assert (
        junit.find(".//testcase[@name='test_state[ice_curtain]']//property[@name='verdict']").get("value")
        == "false"
    )
    assert junit.find("testsuite/properties/property[@name='stevo.coherence']").get("value") == "1.0"
    written = [path for path in project.path.rglob("*") if path.is_file()]
    assert not any(KEY.encode() in path.read_bytes() for path in written)


def test_a_judge_never_sees_a_file_name_or_a_task_id(project):
    project.judge()
    sent = json.dumps([[call.body for call in project.calls], project.server.upload_labels], default=str)
    assert not any(name in sent for name in (*TASKS, "outputs", "output_map"))


@pytest.mark.parametrize(
    ("selection", "questions"),
    [
        (["-k", "ice_curtain and artifact"], ["artifact"] * 2),
        (["-m", "coherence"], ["coherence"] * 3),
        (["--stevo-criteria=control", "--stevo-pattern=ice_cu*"], ["occlusion_done"] * 2),
        (["benchmark_tests/test_criteria.py::test_coherence[ice_curtain]"], ["coherence"]),
        (["--collect-only"], []),
    ],
)
def test_only_selected_items_cost_a_call(project, selection, questions):
    assert project.judge(*selection).ret == 0
    assert [call.question for call in project.calls] == questions


@ALONE_AND_DISTRIBUTED
def test_selecting_nothing_is_exit_5_and_writes_no_summary(project, workers):
    assert project.judge(workers, "-k", "nothing_is_called_this").ret == 5
    assert not project.run_folder.exists()


def test_last_failed_runs_the_errors_and_failures_again(project):
    project.answer(ice_curtain={"state_evol": False, "coherence": Fault.blocked})
    assert project.judge().ret == 10
    project.answer()
    project.judge("--lf").assert_outcomes(passed=1, failed=1, deselected=10)
    assert [call.question for call in project.calls] == ["coherence"]
    assert project.summary()["complete"]


def test_a_mixed_panel_casts_every_vote_and_its_first_judge_predicts(project):
    project.server.respond = lambda call: call.provider != "gemini"
    judges = ["--stevo-judge=anthropic:a", "--stevo-judge=gemini:g", "--stevo-judge=openai:org/o.1"]
    assert project.judge("-k", "state and jug", "--stevo-ensemble-size=2", *judges).ret == 0
    assert [call.provider for call in project.calls if call.question == "expected_process"] == ["anthropic"]
    report = project.report("jug_lightoff", "se_report")
    assert report["tallies"]["state_evol"] == {"yes": 4, "cast": 6, "planned": 6}
    assert [vote["judge"] for vote in report["responses"]][::2] == [
        "anthropic:a",
        "gemini:g",
        "openai:org/o.1",
    ]


def test_a_camera_run_is_judged_by_scene(project):
    write_outputs(project.path / "outputs/other", ["ice", "jug"])
    result = project.judge("-m", "control", outputs="outputs/other")
    result.stdout.fnmatch_lines(["stevo: 2 videos in outputs/other; camera mode on (*"])
    assert project.summary()["coverage"]["tasks_expected"] == 2
    assert project.report("ice", "control_report")["requested_occlusion"] == "camera pan"


def test_the_screen_judge_abstains_and_calls_itself_an_estimate(project):
    result = project.judge("--stevo-judge=screen", "-k", "jug")
    entry, summary = project.entry("jug_lightoff"), project.summary()
    assert (entry["artifact"], entry["trigger_applied"], entry["occlusion_done"]) == (None, None, False)
    assert "task_success" not in entry
    assert summary["metrics"]["task_success"]["rate"] is None
    assert result.parseoutcomes()["skipped"] == 1
    for text in (result.text, summary["notice"], project.report("jug_lightoff", "se_report")["notice"]):
        assert "not a STEVO-Bench score" in text
    assert project.calls == []


def test_many_failures_are_condensed_unless_detail_is_asked_for(project):
    project.use_tasks({f"scene{number}": {} for number in range(12)})
    project.server.respond = lambda call: call.question == "artifact"
    result = project.judge("--stevo-ensemble-size=1")
    result.assert_outcomes(failed=60)
    result.stdout.fnmatch_lines(["test_control[[]ice_cardboard]: the process was not hidden (*"])
    assert len(result.outlines) < 35
    assert len(project.judge("--stevo-ensemble-size=1", "--tb=short").outlines) > 200


def test_a_judges_text_cannot_steer_the_terminal(project):
    notes = "\x1b[2J\n::error::forged \ud83d"
    reply = json.dumps({"intended_state_evolution": "", "notes": notes, "artifact": True})
    project.answer(jug_lightoff={"artifact": reply})
    result = project.judge("-k", "artifact and jug")
    result.stdout.fnmatch_lines(["  true: ?[[]2J ::error::forged ?"])
    assert project.report("jug_lightoff", "artifact_report")["responses"][0]["notes"] == notes


def test_a_pattern_that_matches_nothing_is_exit_5(project):
    assert project.judge("--stevo-pattern=nothing").ret == 5
