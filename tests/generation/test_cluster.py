"""Job arrays, under submitit's local executor and against scripted Slurm commands."""

import json
import os

import pytest

from generation.stevo_generation import cluster
from tests.generation.project import is_running, wait_until
from tests.support.samples import CHECKOUT, write_video
from tests.support.video_models import HANG

LOCAL_ARRAY = ("--slurm", "2", "--executor", "local")


@pytest.fixture(autouse=True)
def quick_looks(monkeypatch):
    monkeypatch.setattr(cluster, "LOOK_INTERVALS", {"local": 0.05, "slurm": 0})
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT))


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    def define(**commands):
        for name, script in commands.items():
            (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / "bin" / name).chmod(0o755)

    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    define(srun="", squeue="", sbatch='cp "$1" submitted.sh; echo Submitted batch job 12')
    return define


def test_an_array_fills_one_folder_and_lists_its_failures(project, repository, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,6")
    (project.root / "generation").mkdir()
    (project.root / "generation" / "__init__.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(project.root), prepend=os.pathsep)
    repository.on("d", "echo no memory; exit 1")
    project.set_up(repository.daemon(n_gpu=2, gpu_per_task=2), *"abcde")
    write_video(project.folder / "e.mp4")
    assert (project.run(*LOCAL_ARRAY), project.mapped()) == (1, set("abce"))
    calls = [json.loads(call) for call in repository.calls()]
    assert [[task["task_id"] for task in call["tasks"]] for call in calls] == [["a", "c"], ["b", "d"]]
    assert {call["gpus"] for call in calls} == {"5,6"}
    assert "no memory" in project.said.partition("1 of 5 videos FAILED")[2]


def test_a_pre_empted_job_ends_its_model_and_resumes_with_what_is_left(project, repository):
    pre_empt = "rm b.sh; (until [ -e child.pid ]; do sleep 0.02; done; kill -USR2 $PPID) &"
    repository.on("b", f"{pre_empt} {HANG}")
    project.set_up(repository.wrapper(), *"abc")
    assert project.run("--slurm", "1", "--executor", "local", "--overwrite") == 0
    assert project.mapped() == set("abc")
    assert [len(repository.calls(each)) for each in "abc"] == [1, 2, 1]
    wait_until(lambda: not is_running(int((repository.path / "child.pid").read_text())))


def test_slurm_is_asked_for_the_models_gpus_and_the_users_options(project, repository, slurm):
    project.set_up(repository.daemon(n_gpu=8), *"abc")
    assert project.run("--slurm", "50", "--sbatch", "time=1-00:00", "--sbatch", "exclusive") == 1
    lines = (project.root / "submitted.sh").read_text().splitlines()
    for option in ("--array=0-2%3", "--gpus-per-node=8", "--time=1-00:00", "--exclusive"):
        assert f"#SBATCH {option}" in lines
    assert "a, b, c: Its job ended without it" in project.said


def test_an_array_that_is_still_queued_is_waited_for_not_submitted_again(project, repository, slurm):
    made = 'cp "the model/video.mp4" outputs/m_r/a.mp4'
    slurm(squeue=f"if [ -e asked ]; then {made}; else touch asked; echo 12_0; fi")
    project.set_up(repository.wrapper(), "a")
    assert (project.run("--slurm", "2"), project.mapped()) == (0, {"a"})
    assert not (project.root / "submitted.sh").exists()


def test_slurms_refusal_is_passed_on(project, repository, slurm):
    slurm(sbatch="echo invalid partition specified >&2; exit 1")
    project.set_up(repository.wrapper(), "a")
    assert project.run("--slurm", "2") == 1
    assert "invalid partition specified" in project.said


def test_a_passing_squeue_failure_is_outlasted_and_a_lasting_one_ends_the_wait(project, repository, slurm):
    project.set_up(repository.wrapper(), "a")
    slurm(squeue="echo controller is down >&2; exit 1")
    assert project.run("--slurm", "2") == 1
    assert not (project.root / "submitted.sh").exists()
    slurm(squeue="[ -e asked ] || { touch asked; exit 1; }")
    project.run("--slurm", "2")
    assert (project.root / "submitted.sh").exists()
