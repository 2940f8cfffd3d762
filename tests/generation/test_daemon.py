import json
import shutil
import sys

import pytest

from tests.support.samples import write_video
from tests.support.video_models import HANG


def calls_of(repository):
    return [json.loads(call) for call in repository.calls()]


def until_mapped(task_id):
    return f"until grep -q {task_id} ../outputs/m_r/m_output_map_r.json; do sleep 0.02; done"


def test_the_daemon_gets_the_published_list_of_pending_tasks(project, repository):
    project.set_up(repository.daemon(n_gpu=4, daemon_args="--ckpt 'a b'"), "cup", "ice")
    write_video(project.folder / "cup.mp4")
    assert project.run() == 0
    [call] = calls_of(repository)
    [task] = call["tasks"]
    assert task.pop("output").endswith(".mp4")
    image = str(project.tasks / "ice" / "ice_init_frame.png")
    assert task == {
        "task_id": "ice",
        "prompt": "Show ice.",
        "image": image,
        "camera_control": "",
        "num_frames": None,
    }
    assert (call["arguments"][0], call["arguments"][2:]) == ("--tasks_json", ["--ckpt", "a b"])
    assert (call["launch"][0], call["gpus"]) == ("--nproc_per_node=4", None)
    assert project.mapped() == {"cup", "ice"}


@pytest.mark.parametrize(
    ("visible", "blocks"), [(None, ["0,1", "2,3"]), ("7, 5,GPU-a,2,1,0", ["7,5", "GPU-a,2"])]
)
def test_daemons_share_out_the_tasks_and_the_callers_gpus(project, repository, monkeypatch, visible, blocks):
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    project.set_up(repository.daemon(n_gpu=5, gpu_per_task=2), *"abc")
    assert project.run() == 0
    calls = calls_of(repository)
    assert [[task["task_id"] for task in call["tasks"]] for call in calls] == [["a", "c"], ["b"]]
    assert [call["gpus"] for call in calls] == blocks
    assert {call["launch"][0] for call in calls} == {"--nproc_per_node=2"}
    assert len({int(call["launch"][1].removeprefix("--master_port=")) for call in calls}) == 2
    assert len(list((project.folder / "logs").iterdir())) == 2


def test_more_gpus_than_the_caller_allows_are_refused(project, repository, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    project.set_up(repository.daemon(n_gpu=2), "cup")
    assert (project.run(), repository.calls()) == (1, [])
    assert "CUDA_VISIBLE_DEVICES has 1" in project.said


def test_a_dying_daemon_keeps_its_videos_and_does_not_end_the_other(project, repository):
    repository.on("c", 'head -c 900 video.mp4 > "$output"; exit 7')
    record = "../outputs/m_r/.generation/records/c.json"
    repository.on("d", f'until [ -e {record} ]; do sleep 0.02; done; cp video.mp4 "$output"')
    project.set_up(repository.daemon(n_gpu=2, gpu_per_task=1), *"abcde")
    assert project.run() == 1
    assert project.mapped() == {"a", "b", "d"}
    assert "exited with code 7" in project.said


def test_a_task_that_brought_the_daemon_down_goes_last_next_time(project, repository):
    repository.on("a", "exit 1")
    project.set_up(repository.daemon(), *"abc")
    assert (project.run(), project.mapped()) == (1, set())
    assert (project.run(), project.mapped()) == (1, {"b", "c"})


@pytest.mark.parametrize(("code", "mapped"), [(1, {"a", "c"}), (0, {"a", "b", "c"})])
def test_a_valid_but_short_video_counts_only_if_its_daemon_ends_well(project, repository, code, mapped):
    write_video(repository.path / "short.mp4", frames=5)
    repository.on("b", f'{until_mapped("a.mp4")}; cp short.mp4 "$output"')
    repository.on("c", f'cp video.mp4 "$output"; {until_mapped("c.mp4")}; exit {code}')
    project.set_up(repository.daemon(timeout=90), *"abc")
    assert (project.run(), project.mapped()) == (code, mapped)
    assert ("5 frames, where the others have 12" in project.said) == bool(code)


@pytest.mark.parametrize(("code", "mapped"), [(1, {"b"}), (0, {"a", "b"})])
def test_a_short_first_video_is_withdrawn_later_unless_its_daemon_ended_well(
    project, repository, code, mapped
):
    write_video(repository.path / "short.mp4", frames=5)
    repository.on("a", f'cp short.mp4 "$output"; {until_mapped("a.mp4")}; exit {code}')
    project.set_up(repository.daemon(timeout=90), *"ab")
    assert project.run("--pattern", "a") == 0
    assert (project.run(), project.mapped()) == (code, mapped)
    assert (project.folder / "rejected" / "a.mp4").exists() == bool(code)
    repository.on("a", None)
    assert (project.run(), project.video("a") == repository.video) == (0, bool(code))


def test_an_overwrite_keeps_the_old_video_if_the_first_new_one_is_cut_short(project, repository):
    project.set_up(repository.daemon(), "cup")
    assert project.run() == 0
    short = write_video(repository.path / "short.mp4", frames=5).read_bytes()
    repository.on("cup", 'cp short.mp4 "$output"; exit 1')
    assert (project.run("--overwrite"), project.video("cup")) == (1, repository.video)

    (project.folder / "rejected" / "cup.mp4").replace(project.folder / "cup.mp4")
    assert (project.run(), project.video("cup"), len(repository.calls())) == (0, short, 2)
    assert project.manifest[None]["not_yet_replaced"] == []


def test_videos_enter_the_map_while_the_daemon_runs_and_a_later_rewrite_wins(project, repository):
    final = write_video(repository.path / "final.mp4", seed="final").read_bytes()
    repository.on("cup", f'cp video.mp4 "$output"; {until_mapped("cup")}; cp final.mp4 "$output"')
    project.set_up(repository.daemon(timeout=90), "cup")
    assert project.run() == 0
    assert project.video("cup") == final


def test_a_daemon_that_makes_no_progress_is_stopped(project, repository):
    repository.on("cup", HANG)
    project.set_up(repository.daemon(timeout=0.1), "cup")
    assert project.run() == 1
    assert "0.1 s (`timeout`) with no new video" in project.said


@pytest.mark.parametrize("fields", [{}, {"python_path": sys.executable, "n_gpu": 2, "gpu_per_task": 1}])
def test_a_daemon_of_one_process_needs_no_torchrun(project, repository, monkeypatch, fields):
    monkeypatch.setattr(
        shutil, "which", lambda name, real=shutil.which: None if "torchrun" in name else real(name)
    )
    monkeypatch.setenv("LAUNCH", "")
    repository.on("cup", 'echo "$RANK $LOCAL_RANK $WORLD_SIZE" > ranks; cp video.mp4 "$output"')
    project.set_up(repository.wrapper(daemon_script="daemon.py", **fields), "cup")
    assert (project.run(), (repository.path / "ranks").read_text()) == (0, "0 0 1\n")
    assert project.run("--set", "n_gpu=2", "--set", "gpu_per_task=2") == 1
    assert "torchrun was not found" in project.said
