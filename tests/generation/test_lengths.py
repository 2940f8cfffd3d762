"""Videos that are valid, but may end before the reveal. The stand-ins make 12 frames in 2 s."""

import pytest

from stevo_plugin.api import generate
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.benchmark.timed_twins import plan_timed_twins
from stevo_plugin.benchmark.twins_folder import write_folders
from tests.support.own_tasks import write_own_task
from tests.support.samples import noise, write_video

CAMERA = {"camera_control_field": "lingbot"}


@pytest.mark.parametrize(
    ("fields", "length"),
    [
        ({"seconds": 8}, "2 of 8 s"),
        ({"seconds": 3}, None),
        ({"seconds": 2, "extra_body": {"num_frames": "81"}}, "12 of 81 frames"),
        ({"seconds": 8, "extra_body": {"num_frames": 13}}, None),
    ],
)
def test_a_paid_video_far_below_its_order_is_kept_and_named_in_every_run(project, server, fields, length):
    project.set_up(server.entry("openai_sora", **fields), "cup")
    assert project.run() == 0
    assert (f"cup: done, but SHORT: {length}" if length else "cup: done\n") in project.said
    assert (project.run(), project.mapped(), len(server.jobs)) == (0, {"cup"}, 1)
    assert f"cup ({length})" in project.said if length else "SHORT" not in project.said


def test_a_camera_models_video_is_held_against_its_pose(project, repository):
    project.set_up(repository.wrapper(**CAMERA), "cup", pose="left-30")
    assert (project.run(), project.mapped()) == (0, {"cup"})
    assert "cup: done, but SHORT: 12 of 121 frames" in project.said


def test_a_video_of_one_frame_is_kept_and_named_though_it_has_no_other_to_be_held_against(
    project, repository
):
    project.set_up(repository.wrapper(), "cup")
    write_video(project.folder / "cup.mp4", frames=1)
    assert (project.run(), project.mapped()) == (0, {"cup"})
    assert "cup (one picture, which is judged as a frozen video)" in project.said


def test_with_no_length_ordered_a_video_is_held_against_the_others(project, repository):
    project.set_up(repository.wrapper(), "cup", "ice")
    write_video(project.folder / "cup.mp4", frames=5)
    assert project.run() == 0
    assert "1 of 2 videos are SHORT" in project.said
    assert "cup (5 of the usual 12 frames)" in project.said


@pytest.mark.parametrize(
    ("pose", "scenes", "mapped"), [("left-3", "a", ""), ("left-2", "a", "a"), ("left-3", "ab", "ab")]
)
def test_a_dead_daemons_video_needs_its_poses_frames_or_a_twin(project, repository, pose, scenes, mapped):
    repository.on(scenes[-1], 'cp video.mp4 "$output"; exit 1')
    project.set_up(repository.daemon(**CAMERA), *scenes, pose=pose)
    assert (project.run(), project.mapped()) == (0 if mapped else 1, set(mapped))
    assert ("12 frames, where its pose has 13" in project.said) == (not mapped)
    assert (project.folder / "rejected" / "a.mp4").exists() == (not mapped)


def test_a_timed_twin_is_short_for_its_own_hiding_and_not_beside_longer_ones(tmp_path):
    write_own_task(tmp_path / "tasks", "van")
    plan = plan_timed_twins(load_tasks(tmp_path / "tasks"), [1, 4, 8], fps=16)
    write_folders(plan.twins, tmp_path / "timed")

    def model(request):
        frames = 8 if request.id == "van_hidden_1s" else 24
        return [noise(f"{request.id}{number}", (16, 16)) for number in range(frames)]

    [notice] = generate(model, tmp_path / "outputs", tasks=tmp_path / "timed", fps=4).notices
    assert [twin.id for twin in plan.twins if twin.id in notice] == ["van_hidden_8s"]
