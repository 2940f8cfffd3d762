"""The examples as a user would copy them, from generating to judging."""

import shutil
import sys

import pytest

from stevo_plugin.api import evaluate
from tests.support.judge_server import JudgeServer
from tests.support.samples import CHECKOUT, write_task


@pytest.fixture
def generate(project, monkeypatch):
    def run(model):
        assert project.run("--config", "copy/models.yaml", "--models", model) == 0, project.said
        project.folder = project.root / "outputs" / f"{model}_r"

    shutil.copytree(CHECKOUT / "examples" / "generation", project.root / "copy")
    monkeypatch.setenv("PYTHON", sys.executable)
    write_task(project.tasks, "cup_cardboard", pose="s-1, right-4, left-4")
    return run


def judge(project, monkeypatch):
    """The summary, and the prompts of the questions about hiding."""
    with JudgeServer() as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        result = evaluate(project.folder, tasks=project.tasks, ensemble_size=1)
    assert result.exit_code == 0
    return result.summary, [call.prompt for call in server.calls if call.question == "occlusion_done"]


def test_a_text_models_folder_is_judged_as_it_is_left(project, generate, monkeypatch):
    generate("toy")
    summary, [prompt] = judge(project, monkeypatch)
    assert (summary["complete"], summary["metrics"]["task_success"]["judged"]) == (True, 1)
    assert "A board covers the cup" in prompt


def test_a_camera_models_folder_is_judged_by_scene_and_for_its_pan(project, generate, monkeypatch):
    write_task(project.tasks, "cup_curtain")
    generate("toy_camera")
    assert project.manifest["cup"]["frames"] == 37
    summary, [prompt] = judge(project, monkeypatch)
    assert (summary["complete"], [task["task_id"] for task in summary["tasks"]]) == (True, ["cup"])
    assert "camera pan" in prompt
    assert "A board covers the cup" not in prompt


@pytest.mark.parametrize("model", ["toy_daemon", "toy_function"])
def test_the_example_daemon_and_function_work_through_the_tasks(project, generate, monkeypatch, model):
    write_task(project.tasks, "ice")
    monkeypatch.setattr(sys, "path", list(sys.path))
    generate(model)
    sys.modules.pop("toy", None)
    assert (project.mapped(), project.manifest["ice"]["frames"]) == ({"cup_cardboard", "ice"}, 65)
