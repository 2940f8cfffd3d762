import errno
import os
import signal
import sys
from pathlib import Path

import pytest

from generation.stevo_generation.runners import processes
from stevo_plugin.benchmark.manifest import generation_state
from tests.generation.project import exit_code, is_running, wait_until
from tests.support.video_models import HANG


def test_the_wrapper_gets_the_published_arguments_and_the_prompt_as_plain_text(project, repository):
    prompt = "-n $(touch oops) `touch oops`; \"é\" 'q'\n* $HOME"
    project.set_up(repository.wrapper(n_gpu=8, extra_args=["--fast", True, 4]), "cup", prompt=prompt)
    assert project.run("--n_gpu", "2", "--seeds", "9") == 0
    arguments = repository.arguments("cup")
    frame = str(project.tasks / "cup" / "cup_init_frame.png")
    assert arguments[:3] == ["--prompt", prompt, "--output"]
    assert arguments[4:] == ["--init_frame", frame, "--n_gpu", "2", "--fast", "true", "4", "--seed", "9"]
    assert not list(project.root.rglob("oops"))


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo CUDA out of memory >&2; exit 3", "exited with code 3 (last output: CUDA out of memory)"),
        ("true", "No video was written"),
        ('head -c 900 video.mp4 > "$output"', "left no usable video"),
        ("kill -9 $$", "killed by signal 9"),
    ],
)
def test_a_failed_task_is_listed_with_its_log_and_the_others_go_on(project, repository, script, reason):
    repository.on("cup", script)
    project.set_up(repository.wrapper(), "cup", "ice")
    assert project.run() == 1
    summary = project.said.partition("1 of 2 videos FAILED")[2]
    assert reason in summary
    assert str(project.folder / "logs" / "cup.log") in summary
    assert project.mapped() == {"ice"}
    assert [path.name for path in project.folder.glob("*.mp4")] == ["ice.mp4"]


def test_a_failed_wrappers_video_is_kept_but_not_scored(project, repository):
    repository.on("cup", 'cp video.mp4 "$output"; exit 1')
    project.set_up(repository.wrapper(), "cup")
    assert (project.run(), project.map) == (1, {})
    (project.folder / "rejected" / "cup.mp4").rename(project.folder / "cup.mp4")
    assert (project.run(), project.mapped(), len(repository.calls())) == (0, {"cup"}, 1)


def test_a_folder_in_place_of_the_video_fails_only_its_task_however_often(project, repository):
    repository.on("cup", 'mkdir "$output"; cp video.mp4 "$output/gen.mp4"')
    project.set_up(repository.wrapper(), "cup")
    for _ in range(2):
        assert project.run() == 1
        assert "It made a folder at the output path" in project.said.partition("videos FAILED")[2]
    assert len(list(project.folder.glob("rejected/cup.*/gen.mp4"))) == 2


def test_a_video_that_cannot_be_read_fails_only_its_task(project, repository, monkeypatch):
    def open_unless_cup(path, *arguments, real=Path.open, **keywords):
        if path.parent.name == "incoming" and path.name.startswith("cup."):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path, *arguments, **keywords)

    monkeypatch.setattr(Path, "open", open_unless_cup)
    project.set_up(repository.wrapper(), "cup", "ice")
    assert (project.run(), project.mapped()) == (1, {"ice"})
    assert "Its file cannot be read (Permission denied)" in project.said


def test_logs_hold_the_output_but_no_key(project, repository, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_from_the_environment")
    repository.on("cup", 'echo "using $HF_TOKEN" "$@"; cp video.mp4 "$output"')
    project.set_up(repository.wrapper(extra_args="--api-key=from_a_flag --tokenizer some/tokenizer"), "cup")
    assert project.run("--verbose") == 0
    assert "using [key]" in (project.folder / "logs" / "cup.log").read_text()
    assert "cup| using [key]" in project.said
    assert b"some/tokenizer" in project.written()
    assert b"hf_from_the" not in project.written()
    assert b"from_a_flag" not in project.written()


def test_keys_are_hidden_inside_addresses_and_under_quotes(project, repository):
    arguments = [
        "https://me:in_an_address@host/ckpt",
        "--password",
        "it's_quoted",
        "--hfToken",
        "run_together",
    ]
    project.set_up(repository.wrapper(extra_args=arguments), "cup")
    assert (project.run(), repository.arguments("cup")[-5:]) == (0, arguments)
    assert [key for key in (b"in_an_address", b"s_quoted", b"run_together") if key in project.written()] == []


@pytest.mark.parametrize("own_groups", ["", "set -m;"], ids=["one group", "a group of its own"])
def test_a_timeout_kills_a_child_that_ignores_sigterm(project, repository, monkeypatch, own_groups):
    def time_out_once_it_hangs(process, within=0, real=processes.ModelProcess.has_ended):
        wait_until((repository.path / "child.pid").exists)
        return real(process, within)

    monkeypatch.setattr(processes, "GRACE_SECONDS", 0)
    monkeypatch.setattr(processes.ModelProcess, "has_ended", time_out_once_it_hangs)
    repository.on("cup", f"{own_groups} trap '' TERM; {HANG}")
    project.set_up(repository.wrapper(timeout=0.05), "cup")
    assert project.run() == 1
    assert "`timeout` of 0.05 s" in project.said
    wait_until(lambda: not is_running(int((repository.path / "child.pid").read_text())))


@pytest.mark.parametrize(
    ("kind", "number", "code"),
    [("wrapper", signal.SIGINT, 130), ("daemon", signal.SIGTERM, 130), ("wrapper", signal.SIGKILL, -9)],
)
def test_the_models_processes_end_with_ours_and_its_videos_are_kept(project, repository, kind, number, code):
    repository.on("ice", f'cp video.mp4 "$output"; {HANG}')
    project.set_up(getattr(repository, kind)(), "cup", "ice")
    with project.started() as process:
        wait_until((repository.path / "child.pid").exists)
        assert generation_state(project.folder) == "running"
        os.kill(process.pid, number)
        assert exit_code(process) == code
    assert generation_state(project.folder) == "failed"
    wait_until(lambda: not is_running(int((repository.path / "child.pid").read_text())))
    calls = repository.calls()
    assert project.run() == 0
    assert (project.mapped(), repository.calls()) == ({"cup", "ice"}, calls)
    assert not list((project.folder / ".generation" / "incoming").iterdir())
    assert generation_state(project.folder) == "finished"


def test_a_later_stub_does_not_replace_a_whole_video_that_was_set_aside(project, repository):
    project.set_up(repository.wrapper(), "cup")
    for script in ('cp video.mp4 "$output"', 'echo stub > "$output"', 'echo stub > "$output"'):
        repository.on("cup", f"{script}; exit 1")
        assert project.run() == 1
    kept = {path.name: path.read_bytes() for path in (project.folder / "rejected").iterdir()}
    assert kept == {"cup.mp4": repository.video, "cup.2.mp4": b"stub\n"}
    assert "cup.2.mp4" in project.said


@pytest.mark.parametrize("kind", ["wrapper", "daemon"])
@pytest.mark.parametrize("name", ["$output.mp4", "${output%.mp4}_0000.webm"])
def test_a_video_under_a_name_made_from_the_output_is_taken(project, repository, kind, name):
    repository.on("cup", f'cp video.mp4 "{name}"')
    project.set_up(getattr(repository, kind)(), "cup")
    assert (project.run(), project.video("cup")) == (0, repository.video)
    assert not list((project.folder / ".generation" / "incoming").iterdir())


def test_of_several_videos_under_other_names_none_is_guessed_and_each_is_named(project, repository):
    repository.on("cup", 'cp video.mp4 "$output.low.mp4"; echo > "$output.high.mp4"')
    project.set_up(repository.wrapper(), "cup")
    assert project.run() == 1
    assert all(str(project.folder / "rejected" / name) in project.said for name in ("cup.mp4", "cup.2.mp4"))


def test_a_fault_that_recurs_in_three_scenes_ends_the_run_and_the_next_tries_the_rest(project, repository):
    one_scene = ["a_cardboard", "a_curtain", "a_lightoff"]
    for task_id in [*one_scene, *"cde"]:
        repository.on(task_id, 'echo "no memory for $name in process $$"; exit 1')
    project.set_up(repository.wrapper(), *one_scene, *"bcdefg")
    assert (project.run(), project.mapped(), len(repository.calls())) == (1, {"b"}, 7)
    assert "f, g: Not tried, since 3 scenes in a row failed in the same way" in project.said
    assert (project.run(), project.mapped()) == (1, set("bfg"))


def test_a_detached_child_that_holds_the_output_is_not_waited_for(project, repository, monkeypatch):
    detach = (
        "import os, time; os.setsid(); print(os.getpid(), file=open('pid', 'w'), flush=True); time.sleep(99)"
    )
    started = "until [ -s pid ]; do sleep 0.02; done"
    repository.on("cup", f'{sys.executable} -Sc "{detach}" & {started}; printf "last words"; exit 3')
    monkeypatch.setattr(processes, "GRACE_SECONDS", 600)
    monkeypatch.setattr(processes, "_LEFTOVER_SECONDS", 600)
    project.set_up(repository.wrapper(), "cup")
    assert project.run() == 1
    child = int((repository.path / "pid").read_text())
    assert is_running(child)
    os.kill(child, signal.SIGKILL)
    assert "(last output: last words)" in project.said


def test_a_token_in_a_header_is_sent_but_not_stored_even_where_it_once_was(project, repository):
    project.set_up(repository.wrapper(extra_args=["--header", "Authorization: Bearer open-sesame"]), "cup")
    assert (project.run(), repository.arguments("cup")[-1]) == (0, "Authorization: Bearer open-sesame")
    assert b"open-sesame" not in project.written()
    record = project.folder / ".generation" / "records" / "cup.json"
    record.write_text(record.read_text().replace("[key]", "open-sesame"))
    assert (project.run(), len(repository.calls())) == (0, 1)
    assert "open-sesame" not in str(project.manifest)
