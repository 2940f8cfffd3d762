import json
from dataclasses import replace
from pathlib import Path

from generation.stevo_generation.runners import simulated
from stevo_plugin.benchmark.task import load_tasks, scene_by_id
from stevo_plugin.cli import demo, pytest_process
from stevo_plugin.cli.main import main
from stevo_plugin.probes.rendering import write_video
from stevo_plugin.probes.simulated import plan_video
from stevo_plugin.probes.sources import SCENES, SimulatedScene
from tests.support.forks import run_forked


def small_video(task, output, **model):
    """Every second frame is all that screening looks at. The tasks are written with seed 0."""
    plan = replace(
        plan_video(task, **model), scene=SimulatedScene(SCENES[scene_by_id(task.id)], 0, width=256)
    )
    write_video(plan.frames(fps=8), (256, 144), output, fps=8)


def forked_pytest(arguments, *, output):
    done = run_forked("-m", "pytest", *arguments)
    output.write(done.stdout)
    return done.returncode


def test_the_demo_tells_its_models_apart_whatever_the_users_pytest_set_up(tmp_path, monkeypatch, capsys):
    """Two scenes are too few for the gate. CI runs the whole demo, which exits 0 only if the gate blocks."""
    monkeypatch.setattr(demo, "SCENES", ["balloon_pump", "hourglass"])
    monkeypatch.setattr(pytest_process, "run_pytest", forked_pytest)
    monkeypatch.setattr(simulated, "simulate_video", small_video)
    monkeypatch.chdir(tmp_path)
    Path("conftest.py").write_text("raise RuntimeError('the demo loaded this')")
    Path("pytest.ini").write_text("[pytest]\naddopts = --no-such-option\n")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-x")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "step.md"))

    assert main(["demo"]) == 1

    assert sorted(path.name for path in tmp_path.iterdir()) == ["conftest.py", "pytest.ini", "stevo-demo"]
    faithful, forgetful = (
        json.loads(Path(f"stevo-demo/runs/{model}/summary.json").read_text())
        for model in ("faithful", "forgetful")
    )
    assert faithful["metrics"]["state_progress"]["rate"] == 1
    assert forgetful["metrics"]["state_progress"]["rate"] == 0
    found = {each["mode"]: each["tasks"] for each in forgetful["failure_modes"]["state"]["modes"]}
    tasks = load_tasks(Path("stevo-demo/tasks")).values()
    assert found == {plan_video(task, behaviour="forgetful").failure_mode: [task.id] for task in tasks}
    twins = json.loads(Path("stevo-demo/runs/forgetful-twins/summary.json").read_text())
    assert [task["derived"] for task in twins["tasks"]] == [True, True]
    output = capsys.readouterr().out
    assert "not a STEVO-Bench score" in output
    assert "State progress goes from 100% to 0%" in output
    assert "Paused, with progress only while in view: 1 video (it was built to have 1)" in output
    assert "Reset: 1 video (it was built to have 1)" in output
    assert "The process goes on in 2 of 2 in view, and in 0 of 2 when hidden." in output
    assert "Fails only when hidden: 2 scenes" in output
    assert "The gate should have blocked this, and did not" in output
    assert Path("stevo-demo/runs/forgetful/report.html").resolve(strict=True).as_uri() in output
    assert output.rstrip().endswith("--stevo-outputs=path/to/videos --stevo-tier=batch --stevo-budget=50")
