import json
import shutil
import socket

import pytest

from stevo_plugin.cli.main import main as stevo
from tests.support.forks import ForkedPython
from tests.support.judge_server import Fault, reply_text
from tests.support.project import CALLS, TASKS
from tests.support.samples import write_outputs

SCENES = {f"scene{number}": {} for number in range(6)}
STATE_GATE = ("--stevo-criteria=state", "--stevo-baseline=baseline.json")
# Eight scenes cannot rule out the default margin.
WIDE_MARGIN = "--stevo-margin=state_progress=0.4"


@pytest.fixture(scope="module")
def baselines():
    """Holds the baseline once a test has judged it."""
    return []


@pytest.fixture
def released(project, baselines):
    """A project with eight scenes, whose committed baseline passes every one."""
    project.use_tasks(SCENES)
    if not baselines:
        write_outputs(project.path / "outputs/old", [*TASKS, *SCENES], map_name="old.json", seed=1)
        project.server.respond = lambda call: reply_text(call, True).replace(
            "account", f"guess {call.repeat}"
        )
        assert project.judge("--stevo-criteria=state", outputs="outputs/old").ret == 0
        baselines.append((project.path / "runs/old/summary.json").read_bytes())
        shutil.rmtree(project.path / "runs")
    (project.path / "baseline.json").write_bytes(baselines[0])
    project.answer()
    return project


def test_a_floor_decides_the_exit_code_however_many_items_fail(project, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(project.path / "step.md"))
    project.answer(ice_curtain={"state_evol": False})
    passed = project.judge("--stevo-min=state_progress=0.6", "--junitxml=junit.xml")
    assert (passed.ret, passed.parseoutcomes()["failed"]) == (0, 1)
    assert (project.summary()["gate"]["status"], project.summary()["gate"]["partial"]) == ("passed", False)
    assert "PASSED" in (project.path / "step.md").read_text()
    assert 'name="stevo.gate" value="passed"' in (project.path / "junit.xml").read_text()
    assert project.judge("--stevo-min=state_progress@continuous=0.6").ret == 1
    assert project.judge("--stevo-min=state_progress=1", "-k", "jug").ret == 0
    assert project.summary()["gate"]["partial"]
    project.judge("-k", "jug")
    assert project.summary()["gate"] is None


def test_a_gate_lacking_a_verdict_is_incomplete_unless_that_is_allowed(project):
    gate = ("--stevo-min=coherence=0.3", "--stevo-criteria=coherence")
    project.edit_map(ice_curtain=None)
    assert project.judge(*gate).ret == 10
    project.answer(jug_lightoff={"coherence": Fault.blocked})
    assert project.judge(*gate, "--stevo-allow-missing=1", "--stevo-overwrite").ret == 10
    assert project.judge(*gate, "--stevo-allow-missing=2", "--stevo-overwrite").ret == 0
    assert (
        project.judge("--stevo-min=task_success=0", "--stevo-judge=screen", "--stevo-run-name=free").ret == 10
    )


def test_a_significant_drop_fails_and_the_baselines_predictions_are_adopted(released):
    released.server.respond = lambda call: False
    result = released.judge("-n2", *STATE_GATE)
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*down: ice_cardboard*", "Gate FAILED (partial)*"])
    assert {call.question for call in released.calls} == {"state_evol"}
    assert all("guess 0" in call.prompt for call in released.calls)


def test_an_equal_model_passes_and_too_few_scenes_are_inconclusive(released):
    released.server.model_version = "rerouted"
    result = released.judge(*STATE_GATE, WIDE_MARGIN)
    assert result.ret == 0
    assert "rerouted" in result.text
    assert released.judge(*STATE_GATE, WIDE_MARGIN, "-k", "ice").ret == 11
    assert released.judge(*STATE_GATE).ret == 11


def test_an_unsound_gate_is_refused_before_any_call(released):
    for options, phrase in [
        ("--stevo-fps=4", "fps"),
        ("-x", "-x"),
        ("--lf", "--lf"),
        ("--stevo-shard=1/2", "--stevo-shard"),
        ("--stevo-min=task_sucess=0.2", "task_success"),
        ("--stevo-min=state_progress=20", "0.2"),
    ]:
        result = released.judge(*STATE_GATE, options)
        assert (result.ret, released.calls) == (4, []), options
        assert phrase in result.text


def test_a_run_cannot_be_its_own_baseline(project):
    project.judge("--stevo-criteria=coherence")
    assert project.judge("--stevo-criteria=coherence", "--stevo-baseline=runs/output_map").ret == 4


def test_an_allowed_protocol_change_is_recorded(released):
    assert released.judge(*STATE_GATE, WIDE_MARGIN, "--stevo-fps=4", "--stevo-allow-protocol-change").ret == 0
    assert "fps" in released.summary()["gate"]["protocol_changes"][0]


def test_several_outputs_folders_are_seeds_of_one_result(project):
    project.answer(ice_curtain={"state_evol": False})
    write_outputs(project.path / "outputs/seed2", TASKS, seed=2)
    result = project.judge(
        "--stevo-outputs=outputs/seed2", "--stevo-min=state_progress=0.8", "-m", "state", "-v"
    )
    assert result.ret == 0
    assert "test_state[ice_curtain@output_map-seed2] PASSED" in result.text
    first, second = (project.summary(f"output_map-{name}") for name in ("run", "seed2"))
    assert [each["metrics"]["state_progress"]["passed"] for each in (first, second)] == [2, 3]
    assert first["gate"]["floors"][0]["rate"] == pytest.approx(5 / 6)
    assert first["usage"]["calls"] + second["usage"]["calls"] == len(project.calls)


def test_merged_shards_give_the_summary_of_one_run(project):
    write_outputs(project.outputs, ["ice_curtain", "jug_lightoff", "ice_cardboard"])
    project.answer(ice_curtain={"state_evol": False})
    for part, tasks in ((1, 2), (2, 1)):
        project.judge(
            f"--stevo-shard={part}/2", f"--stevo-run-name=part{part}", f"--stevo-cache-dir=store{part}"
        )
        assert project.summary(f"part{part}")["num_tasks"] == tasks
    assert stevo(["merge", "runs/part1", "runs/part2", "--out", "runs/merged"]) == 0
    project.judge()
    merged, whole = project.summary("merged"), project.summary()
    assert merged["usage"]["calls"] == CALLS
    assert {key for key in whole if merged[key] != whole[key]} <= {"run_name", "usage"}
    assert stevo(["summarize", "runs/merged", "--stevo-min=state_progress=0.7"]) == 1


def test_a_socket_worker_judges_over_a_shared_folder(project):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with ForkedPython(["-m", "execnet.script.socketserver", address]) as server:
        try:
            assert any(b"Entering Accept loop" in line for line in server.stdout)
            result = project.judge(
                "--dist=load", f"--tx=socket={address}//chdir={project.path}", "--tx=popen"
            )
        finally:
            server.kill()
    assert result.ret == 0
    assert len(project.calls) == CALLS
    assert json.loads((project.run_folder / "summary.json").read_text())["complete"]


def test_an_earlier_verdict_does_not_stand_in_for_one_that_failed_now(project):
    project.judge("-m", "coherence")
    project.answer(ice_curtain={"coherence": Fault.blocked})
    gate = ("--stevo-min=coherence=1", "--stevo-allow-missing=1")
    assert project.judge("-m", "coherence", "--stevo-overwrite", *gate).ret == 1


def test_a_gate_cannot_pass_on_old_verdicts_while_every_item_is_skipped(project):
    project.judge("-m", "state")
    project.pytester.makeconftest(
        "import pytest\ndef pytest_itemcollected(item): item.add_marker(pytest.mark.skip('no key'))"
    )
    assert project.judge("-m", "state", "--stevo-min=state_progress=1", "--stevo-judge=openai:b").ret == 4
