import pytest

from tests.support.judge_server import KEY, Fault
from tests.support.project import ALONE_AND_DISTRIBUTED, QUICK_START
from tests.support.samples import write_task


def assert_refused(project, result, *phrases):
    assert result.ret == 4
    assert result.text.count("ERROR:") == 1
    assert "Traceback" not in result.text
    assert all(phrase in result.text for phrase in phrases), result.text
    assert project.calls == []
    assert not project.run_folder.exists()


@ALONE_AND_DISTRIBUTED
def test_no_key_is_refused_with_the_other_judges(project, monkeypatch, workers):
    monkeypatch.delenv("GOOGLE_API_KEY")
    assert_refused(project, project.judge(workers), "GOOGLE_API_KEY", "openai:", "screen")


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("outputs/run/output_map.json", "{not json"),
        ("outputs/run/second_output_map.json", '{"ice_curtain": "ice_cardboard.mp4"}'),
        ("benchmark/tasks/ice_curtain/ice_curtain.yaml", "id: [unclosed"),
    ],
)
def test_a_bad_file_is_refused_by_name(project, file, content):
    (project.path / file).write_text(content)
    assert_refused(project, project.judge(), file.rpartition("/")[2])


def test_duplicate_task_ids_are_refused(project):
    write_task(project.tasks / "another_set", "ice_curtain")
    assert_refused(project, project.judge(), "another_set")


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ("--stevo-criteria=control,stat", "'stat' is not a criterion"),
        ("--stevo-baseline=", "--stevo-baseline is empty"),
        ("--stevo-tasks=benchmark/tasks --stevo-tasks=mine", "--stevo-tasks is given more than once"),
        ("--stevo-judge=nobody:m", "nobody"),
        ("--stevo-judge=openai:mine --stevo-budget=5", "--stevo-prices"),
        ("outputs", "runs the benchmark's items only"),
        ("-n2 -k (", "Wrong expression"),
    ],
)
def test_wrong_use_is_refused_before_any_call(project, options, phrase):
    assert_refused(project, project.judge(*options.split()), phrase)


def test_a_separate_value_that_hides_the_conftest_is_refused(project, tmp_path):
    project.pytester.makeconftest("")
    (tmp_path / "pytest.ini").touch()
    result = project.judge("--stevo-run-dir", str(tmp_path))
    assert_refused(project, result, f"--stevo-run-dir={tmp_path}")


def test_a_gate_without_videos_is_refused(pytester):
    pytester.makepyfile("def test_own(): assert True")
    assert pytester.runpytest_inprocess("--stevo-min=task_success=0.1", *QUICK_START).ret == 4


@ALONE_AND_DISTRIBUTED
def test_a_bad_entry_is_an_error_and_the_others_go_on(project, workers):
    project.use_tasks({"absent": {}, "unmapped": {}, "cut": {}})
    cut = project.outputs / "cut.mp4"
    cut.write_bytes(cut.read_bytes()[:3000])
    (project.outputs / "absent.mp4").unlink()
    project.edit_map(unmapped=None, ice_curtian="ice_curtain.mp4")
    result = project.judge(workers)

    assert result.ret == 10
    result.assert_outcomes(passed=12, errors=12, skipped=4)
    assert len(project.server.uploads) == 3
    summary = project.summary()
    coverage = summary["coverage"]
    assert (coverage["tasks_expected"], coverage["tasks_judged"], coverage["missing"]) == (6, 3, ["unmapped"])
    reasons = {error["task_id"]: error["reason"] for error in coverage["errors"]}
    assert reasons.keys() == {"absent", "cut", "ice_curtian"}
    assert "ice_curtain" in reasons["ice_curtian"]
    assert not summary["complete"]
    success = summary["metrics"]["task_success"]
    assert (success["rate"], success["passed"], success["judged"]) == (1, 3, 3)
    assert "state_evol" not in project.entry("cut")


@pytest.mark.parametrize(
    ("reply", "calls"),
    [(Fault.blocked, 1), (Fault.max_tokens, 3), ("**Verdict: no**", 3), ('{"coherence": "false"}', 3)],
)
def test_a_blocked_or_unusable_reply_is_an_error_and_is_not_stored(project, reply, calls):
    project.answer(jug_lightoff={"coherence": reply})
    result = project.judge("-k", "coherence and jug")
    assert (result.ret, len(project.calls), project.stored_votes()) == (10, calls, [])
    result.assert_outcomes(errors=1, deselected=11)
    assert project.summary()["metrics"]["coherence"]["judged"] == 0


def test_one_question_in_error_keeps_the_other_but_derives_nothing(project):
    project.answer(jug_lightoff={"occlusion_done": False, "trigger_applied": Fault.blocked})
    project.judge("-k", "control and jug").assert_outcomes(errors=1, deselected=11)
    entry = project.entry("jug_lightoff")
    assert entry["occlusion_done"] is False
    assert not {"trigger_applied", "control_success"} & entry.keys()


def test_a_key_that_a_service_quotes_back_reaches_no_file(project):
    project.server.respond = lambda call: Fault.raw(400, {"error": {"code": 400, "message": f"bad: {KEY}"}})
    result = project.judge("-k", "coherence and jug")
    assert result.ret == 10
    assert KEY not in result.text + (project.run_folder / "summary.json").read_text()
