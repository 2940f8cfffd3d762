"""Resuming, replacing and sharing an outputs folder."""

import errno
import fcntl
import json
import os
import shutil

import pytest

from generation.stevo_generation import command, pipeline
from generation.stevo_generation.records import Record
from tests.generation.project import exit_code, wait_until
from tests.support.samples import write_video


def test_whole_videos_are_adopted_and_damaged_ones_made_again(project, repository):
    project.set_up(repository.wrapper(), "found", "damaged", "absent")
    found = write_video(project.folder / "found.mp4", seed="found").read_bytes()
    (project.folder / "damaged.mp4").write_bytes(found[:900])
    assert project.run() == 0
    assert (project.video("found"), project.video("damaged")) == (found, repository.video)
    assert [project.manifest[each]["adopted"] for each in ("found", "damaged")] == [True, False]
    assert (project.run(), len(repository.calls())) == (0, 2)


def test_the_references_map_keeps_other_entries_and_loses_damaged_ones(project, repository):
    project.set_up(repository.wrapper(), "cup")
    project.folder.mkdir(parents=True)
    (project.folder / "cup.mp4").write_bytes(b"")
    (project.folder / "m_output_map_r.json").write_text('{"cup": "cup.mp4", "other": "/elsewhere.mp4"}')
    repository.on("cup", "exit 1")
    assert project.run() == 1
    assert project.map == {"other": "/elsewhere.mp4"}


def test_a_deleted_map_is_rebuilt_and_a_deleted_video_made_again(project, repository):
    project.set_up(repository.wrapper(), "cup", "ice")
    assert project.run() == 0
    (project.folder / "m_output_map_r.json").unlink()
    (project.folder / "ice.mp4").unlink()
    assert project.run() == 0
    assert (project.mapped(), len(repository.calls("cup")), len(repository.calls("ice"))) == (
        {"cup", "ice"},
        1,
        2,
    )


def test_an_unfinished_overwrite_keeps_old_videos_and_continues_where_it_stopped(project, repository):
    project.set_up(repository.wrapper(), "cup", "ice")
    assert project.run() == 0
    old = repository.video
    repository.change_checkpoint(1)
    repository.on("ice", 'head -c 900 video.mp4 > "$output"')
    assert project.run("--overwrite") == 1
    assert (project.video("cup"), project.video("ice")) == (repository.video, old)
    assert project.manifest[None]["not_yet_replaced"] == ["ice"]
    repository.on("ice", None)

    assert project.run() == 1
    assert "Add --overwrite to finish it" in project.said
    assert project.run("--overwrite") == 0
    assert (project.video("ice"), len(repository.calls("cup"))) == (repository.video, 2)
    assert (project.run(), len(repository.calls())) == (0, 5)
    assert (project.run("--overwrite"), len(repository.calls())) == (0, 7)


def test_repeating_an_overwrite_of_several_folders_keeps_those_that_it_finished(project, seeded_server):
    flags = ("--seeds", "1", "2", "--overwrite")
    project.set_up(seeded_server.entry("openai_sora"), "cup")
    seeded_server.outcomes = ["video", "failed"]
    assert [project.run(*flags), project.run(*flags)] == [1, 0]
    assert [job.request["seed"] for job in seeded_server.jobs] == ["1", "2", "2"]
    assert (project.run(*flags), len(seeded_server.jobs)) == (0, 5)


def test_an_overwrite_that_is_stopped_between_two_folders_is_continued(project, seeded_server, monkeypatch):
    def stop_at_the_second(plan, *others):
        if plan.folder.seed == 2:
            raise KeyboardInterrupt
        return pipeline.carry_out(plan, *others)

    flags = ("--seeds", "1", "2", "--overwrite")
    project.set_up(seeded_server.entry("openai_sora"), "cup")
    with monkeypatch.context() as stopped:
        stopped.setattr(command, "carry_out", stop_at_the_second)
        assert project.run(*flags) == 130
    assert "m_r_seed1: 1 of 1 videos are ready" in project.said
    assert (project.run(*flags), [job.request["seed"] for job in seeded_server.jobs]) == (0, ["1", "2"])


def test_other_settings_are_refused_even_for_other_tasks(project, repository):
    project.set_up(repository.wrapper(extra_args="--ckpt 1"), "cup", "ice")
    assert project.run("--pattern", "cup") == 0
    project.set_up(repository.wrapper(extra_args="--ckpt 2"))
    for flags in ([], ["--pattern", "ice"], ["--pattern", "ice", "--overwrite"]):
        assert project.run(*flags) == 1
        assert "differ from this run in extra_args: cup" in project.said
    assert len(repository.calls()) == 1
    assert project.run("--keep-existing") == 0
    assert [project.manifest[each]["settings"]["extra_args"][1] for each in ("cup", "ice")] == ["1", "2"]
    assert [project.run("--overwrite"), project.run()] == [0, 0]


def test_a_folder_copied_without_its_hidden_state_still_knows_how_it_was_made(project, repository):
    project.set_up(repository.wrapper(extra_args="--ckpt 1"), "cup", "found", "ice")
    write_video(project.folder / "found.mp4")
    assert project.run() == 0
    before = project.manifest
    shutil.rmtree(project.folder / ".generation")
    (project.folder / "ice.mp4").unlink()
    assert (project.run(), project.manifest, len(repository.calls())) == (0, before, 3)
    (project.folder / "ice.mp4").unlink()
    project.set_up(repository.wrapper(extra_args="--ckpt 2"))
    assert project.run() == 1
    assert "differ from this run in extra_args: cup" in project.said


def test_a_changed_frame_is_refused_and_more_gpus_are_not(project, repository):
    project.set_up(repository.wrapper(), "cup", "ice")
    assert [project.run(), project.run("--n_gpu", "4")] == [0, 0]
    (project.tasks / "cup/cup_init_frame.png").write_bytes(
        (project.tasks / "ice/ice_init_frame.png").read_bytes()
    )
    assert project.run() == 1
    assert "in initial frame: cup" in project.said


def test_a_folder_never_changes_its_camera_mode(project, repository):
    project.set_up(repository.wrapper(), "cup")
    assert project.run() == 0
    project.set_up(repository.wrapper(camera_control_field="lingbot"))
    assert project.run("--overwrite") == 1
    assert "Choose another --run-name" in project.said


def test_a_damaged_frame_is_found_before_anything_runs(project, repository):
    project.set_up(repository.wrapper(), "cup", "ice")
    (project.tasks / "ice/ice_init_frame.png").write_bytes(b"not a picture")
    assert (project.run(), repository.calls()) == (1, [])
    assert "ice_init_frame.png" in project.said


@pytest.mark.parametrize(
    "name", [".generation/records/cup.json", ".generation/overwrite.json", "stevo_manifest.jsonl"]
)
@pytest.mark.parametrize(("content", "advice"), [('{"schema_version": 2}', "Upgrade"), ("{", "Restore it")])
def test_newer_or_damaged_state_is_refused_and_left_alone(project, repository, name, content, advice):
    project.set_up(repository.wrapper(), "cup")
    assert project.run() == 0
    (project.folder / name).write_text(content)
    assert project.run("--overwrite") == 1
    assert advice in project.said
    assert ((project.folder / name).read_text(), len(repository.calls())) == (content, 1)


def test_two_runs_on_one_folder_make_each_video_once_and_lose_no_entry(project, repository):
    task_ids = [f"{side}{index}" for side in "ab" for index in range(6)]
    project.set_up(repository.wrapper(), *task_ids)
    # Neither goes on before both have begun, so their updates of the map interleave.
    for mine, theirs in ("ab", "ba"):
        repository.on(
            f"{mine}0", f'touch {mine}; until [ -e {theirs} ]; do sleep 0.02; done; cp video.mp4 "$output"'
        )
    with project.started("--pattern", "a*") as process:
        wait_until((repository.path / "a").exists)
        assert project.run() == 0
        assert exit_code(process) == 0
    assert (project.mapped(), len(repository.calls())) == (set(task_ids), 12)


def test_no_flock_is_needed(project, repository, monkeypatch):
    def unsupported(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    project.set_up(repository.wrapper(), "cup")
    assert (project.run(), project.mapped()) == (0, {"cup"})


def test_a_claim_from_another_machine_holds_until_it_goes_stale(project, repository, monkeypatch):
    class GoesStale:
        def sleep(self, seconds):
            assert (project.mapped(), repository.calls("cup")) == ({"ice"}, [])
            os.utime(claim, (0, 0))

    claim = project.folder / ".generation" / "claims" / "other.json"
    claim.parent.mkdir(parents=True)
    claim.write_text(json.dumps({"machine": "another", "pid": 2**22, "ids": ["cup"]}))
    monkeypatch.setattr(pipeline, "Clock", GoesStale)
    project.set_up(repository.wrapper(), "cup", "ice")
    assert (project.run(), project.mapped()) == (0, {"cup", "ice"})
    assert "Waiting for another run" in project.said


@pytest.mark.parametrize("kind", ["wrapper", "daemon"])
def test_records_are_read_in_proportion_to_the_tasks(project, repository, monkeypatch, kind):
    def counted(path, real=Record.read):
        reads[-1] += 1
        return real(path)

    reads = []
    monkeypatch.setattr(Record, "read", counted)
    for count in (3, 12):
        reads.append(0)
        project.set_up(getattr(repository, kind)(), *(f"task{index}" for index in range(count)))
        assert project.run("--run_name", str(count)) == 0
    assert 0 < reads[1] <= 4.4 * reads[0]
