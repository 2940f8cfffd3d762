import json
import os
import re
import shutil
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest

from eval import eval_cli
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.labels import read_labels
from stevo_plugin.video.check import check_video
from tests.support.checkouts import reply_to, write_checkout
from tests.support.judge_server import Fault
from tests.support.project import CALLS, QUICK_START, TASKS
from tests.support.reference_runs import SLUG, write_reference_run
from tests.support.samples import CHECKOUT, write_outputs, write_task, write_video

FAILING_A = {
    "occlusion_done": True,
    "trigger_applied": True,
    "artifact": True,
    "coherence": True,
    "state_evol": False,
}
FAILING_B = {
    "occlusion_done": True,
    "trigger_applied": True,
    "physical_inaccuracy": True,
    "state_evol": False,
}


@pytest.fixture
def evaluate(project, monkeypatch):
    """eval_cli, with its pytest run in this process."""
    monkeypatch.setattr(
        eval_cli,
        "run_pytest",
        lambda arguments: project.judge(*(a for a in arguments if "-outputs=" not in a)).ret,
    )
    return lambda *flags: eval_cli.main(["--outputs", "outputs/run", *flags])


def report_names(project, task_id="jug_lightoff"):
    return sorted(path.name for path in (project.run_folder / "per_task" / task_id).glob("*_report*.json"))


def test_run_eval_uses_the_active_python_and_the_papers_settings(project):
    """The votes are bought here under the defaults, which spares the new processes an SDK.

    Its xdist worker is a fresh Python, as a user's is. Every other test forks its workers.
    """
    project.answer(ice_curtain={"state_evol": False})
    project.judge("--stevo-run-dir=my runs")
    shutil.rmtree(project.path / "my runs/output_map")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = ["bash", str(CHECKOUT / "run_eval.sh"), "outputs/run", "my runs", "-n1", *QUICK_START]
    assert subprocess.run(command, env=environment, capture_output=True).returncode == 0
    summary = json.loads((project.path / "my runs/output_map/summary.json").read_text())
    assert summary["protocol"]["criteria"]["coherence"]["ensemble_mode"] == "unanimous_true"
    assert (summary["metrics"]["state_progress"]["passed"], len(project.server.calls)) == (2, CALLS)


def test_the_command_exits_0_whatever_the_verdicts_and_10_without_one(project, evaluate, monkeypatch):
    project.answer(ice_curtain={"state_evol": False}, jug_lightoff={"coherence": Fault.blocked})
    assert evaluate("--judge_vlm_model", "ignored", "--state") == 0
    assert evaluate("--coherence") == 10
    # Offline, the new pytest lacks the same verdict and imports no SDK.
    monkeypatch.setenv("PYTEST_ADDOPTS", " ".join(["--stevo-offline", *QUICK_START]))
    command = [sys.executable, "-m", "eval.eval_cli", "--outputs", "outputs/run", "--coherence"]
    assert subprocess.run(command, capture_output=True).returncode == 10


def test_version_a_flags_choose_criteria_models_and_tasks(project, evaluate):
    project.use_tasks({"ice_00": {"prompt": "The camera stays still."}})
    flags = ["--artifact", "--state", "--se_judge_model", "m", "--pattern", "ice*", "--exclude_baseline"]
    assert evaluate(*flags, "--ensemble_size", "0") == 0
    assert sorted((call.question, call.model) for call in project.calls) == [
        *[("artifact", "gemini-3.1-pro-preview")] * 2,
        ("expected_process", "m"),
        *[("state_evol", "m")] * 2,
    ]
    assert report_names(project, "ice_curtain") == ["artifact_report.json", "se_report.json"]


def test_a_consumer_that_calls_once_a_criterion_finds_each_verdict_once(project, evaluate):
    project.answer(jug_lightoff={"physical_inaccuracy": True})
    for flag in ("--control", "--physics", "--state"):
        assert evaluate(flag) == 0
    assert report_names(project) == [f"{kind}_report__{SLUG}.json" for kind in ("control", "physics", "se")]
    summary, entry = project.summary(), project.entry("jug_lightoff")
    assert entry["llm_evals"] == {
        SLUG: FAILING_B | {"state_evol": True, "control_success": True, "task_success": False}
    }
    assert not {"occlusion_done", "state_evol", "task_success"} & entry.keys()
    assert summary["overall"][SLUG]["avg_physical_inaccuracy"] == pytest.approx(1 / 3)
    assert "avg_artifact" not in summary["by_level"]["2"][SLUG]
    assert summary["complete"]
    assert evaluate() == 0
    assert project.calls == []


def test_version_b_keeps_judges_side_by_side_and_derives_success_across_models(project, evaluate):
    models = [
        "--control_judge_model",
        "org/q.1",
        "--physics_judge_model",
        "org/q.1",
        "--se_judge_model",
        "other",
    ]
    assert evaluate("--vlm_provider", "openai", "--pattern", "jug*", *models) == 0
    evals = project.entry("jug_lightoff")["llm_evals"]
    assert evals["openai__other"] == {"state_evol": True, "task_success": True}
    assert evals["openai__org-q-1"].keys() == {*FAILING_B, "control_success"} - {"state_evol"}
    assert evaluate("--pattern", "jug*") == 0
    assert project.entry("jug_lightoff")["llm_evals"].keys() == {SLUG, *evals}
    assert len(report_names(project)) == 6


def test_init_opens_a_run_for_labelling_and_its_stubs_never_become_verdicts(project, evaluate):
    assert evaluate("--init") == 0
    assert project.server.calls == []
    assert project.report("jug_lightoff", "se_report") == {
        "task_id": "jug_lightoff",
        "wm_video": "outputs/run/jug_lightoff.mp4",
        "state_evol": None,
        "notes": "",
    }
    project.answer(jug_lightoff={"state_evol": Fault.blocked})
    assert evaluate("--state") == 10
    assert "state_evol" not in project.entry("jug_lightoff")
    assert evaluate("--init") == 0
    assert project.report("ice_curtain", "se_report")["state_evol"] is True


@pytest.mark.parametrize(("version", "verdicts"), [("A", FAILING_A), ("B", FAILING_B)])
def test_judging_into_the_references_folder_loses_nothing_without_overwrite(
    project, evaluate, version, verdicts
):
    labels = {"ice_curtain": {"simulated": {"state_evol": True}}}
    write_reference_run(
        project.run_folder,
        {"ice_curtain": verdicts, "retired": verdicts},
        version=version,
        annotations=labels,
    )
    original = (project.run_folder / "summary.json").read_bytes()

    def stored(task_id):
        entry = project.entry(task_id)
        return entry["llm_evals"][SLUG] if version == "B" else entry

    assert evaluate() == 0
    assert len(project.server.uploads) == 2
    assert all(stored(task_id).items() >= verdicts.items() for task_id in ("ice_curtain", "retired"))
    assert (project.run_folder / "summary.reference.json").read_bytes() == original
    assert project.summary()["coverage"]["tasks_expected"] == 3

    assert evaluate("--overwrite") == 0
    assert (stored("ice_curtain")["state_evol"], stored("retired")["state_evol"]) == (True, False)
    assert project.entry("ice_curtain")["annotations"] == labels["ice_curtain"]
    assert len(list(project.run_folder.glob("per_task/ice_curtain/se_report*.reference"))) == 1


def test_the_references_verdicts_move_under_their_slug_and_go_when_the_video_changes(project, evaluate):
    write_reference_run(project.run_folder, {"jug_lightoff": FAILING_A})
    assert evaluate("--physics") == 0
    assert project.entry("jug_lightoff")["llm_evals"][SLUG].items() >= FAILING_A.items()
    assert all(re.fullmatch(rf"\w+_report__{SLUG}\.json", name) for name in report_names(project))
    write_video(project.outputs / "jug_lightoff.mp4", seed="next checkpoint")
    assert evaluate("--physics") == 0
    assert project.entry("jug_lightoff")["llm_evals"][SLUG] == {"physical_inaccuracy": False}


def test_a_label_that_stands_only_in_its_file_does_not_pass_to_a_new_video(project, evaluate):
    assert evaluate("--init") == 0
    label = {"annotator": "a", "task_id": "ice_curtain", "state_evol": True}
    (project.run_folder / "per_task/ice_curtain/human_a_report.json").write_text(json.dumps(label))
    assert list(read_labels(load_run(project.run_folder)).current) == ["ice_curtain"]
    write_video(project.outputs / "ice_curtain.mp4", seed="the next checkpoint")
    assert evaluate("--init") == 0
    labels = read_labels(load_run(project.run_folder))
    assert (labels.current, list(labels.outdated)) == ({}, ["ice_curtain"])


def test_the_references_verdicts_are_not_lent_to_another_model_or_to_a_gate(project):
    write_outputs(project.path / "outputs/other", TASKS, seed=1)
    write_reference_run(project.run_folder, dict.fromkeys(TASKS, FAILING_A | {"state_evol": True}))
    assert project.judge(outputs="outputs/other").ret == 4
    assert project.judge("--stevo-judge=gemini:other").ret == 4
    result = project.judge("--stevo-min=state_progress=0.5")
    assert result.ret == 4
    assert "--stevo-overwrite" in result.text


def test_a_url_entry_is_an_error_unless_downloads_are_asked_for(project, evaluate, tmp_path):
    write_task(project.tasks, "remote")
    write_video(tmp_path / "remote.mp4", seed="remote")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as host:
        Thread(target=host.serve_forever, args=(0.01,)).start()
        project.edit_map(remote=f"http://127.0.0.1:{host.server_port}/remote.mp4?signature=secret")
        codes = [evaluate("--coherence", *flags) for flags in ([], ["--download_urls"])]
        host.shutdown()
    assert codes == [10, 0]
    assert (
        project.report("remote", "coherence_report")["wm_video"]
        == "runs/output_map/per_task/remote/wm_video.mp4"
    )
    assert "secret" not in json.dumps(project.summary())


def test_a_video_made_again_in_place_does_not_inherit_the_references_verdicts(project, evaluate):
    write_reference_run(project.run_folder, {"jug_lightoff": FAILING_A})
    video, frame = (
        project.outputs / "jug_lightoff.mp4",
        project.run_folder / "per_task/jug_lightoff/final_frame.png",
    )
    check_video(video, last_frame=frame)
    os.utime(frame, (0, 0))
    assert project.judge("--stevo-estimate").ret == 0
    write_video(video, seed="next checkpoint")
    assert evaluate("--state") == 4
    assert evaluate("--state", "--overwrite") == 0
    assert "artifact" not in project.entry("jug_lightoff")


def test_both_commands_take_the_authors_checkout(project, evaluate):
    write_checkout(project.path / "authors")
    project.server.respond = lambda call: reply_to(call.prompt)
    assert evaluate("--stevo-reference", "authors", "--r", "runs", "--st") == 0
    assert project.summary()["prompts"]["source"] == "authors"
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = [
        "bash",
        str(CHECKOUT / "run_eval.sh"),
        "outputs/run",
        "--stevo-reference=outputs",
        *QUICK_START,
    ]
    refused = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (refused.returncode, "build_occlusion_judge_prompt" in refused.stderr) == (4, True)
