"""Adding seeds to a run, and a model that ignores them."""

import json

import av
import numpy as np
import pytest

from generation.stevo_generation.seeds import SeedIgnored
from stevo_plugin.api import generate
from tests.support.samples import write_video


def videos(project, suffix=""):
    return {path.stem: path.read_bytes() for path in (project.root / f"outputs/m_r{suffix}").glob("*.mp4")}


@pytest.fixture
def heeding(project, repository):
    project.set_up(repository.wrapper(), "cup", "ice")
    repository.heed_seed("cup", "ice")
    return repository


def test_a_run_without_seeds_is_reused_as_seed_0_and_fewer_seeds_are_kept(project, heeding):
    assert project.run("--pattern", "cup") == 0
    first = videos(project)
    assert (project.run("--seeds", "0", "1"), len(heeding.calls("cup")), len(heeding.calls("ice"))) == (
        0,
        2,
        2,
    )
    assert (project.run("--seeds", "0", "1", "2"), len(heeding.calls())) == (0, 6)
    assert videos(project) == first == {"cup": videos(project, "_seed0")["cup"]}
    project.folder = project.root / "outputs/m_r_seed0"
    assert (project.mapped(), project.manifest["cup"]["reused_from"]) == ({"cup", "ice"}, "m_r")
    assert project.manifest[None]["state"] == "finished"


@pytest.mark.parametrize("flags", [["--overwrite"], ["--set", "checkpoint=new"]])
def test_videos_are_not_reused_for_another_model_or_an_overwrite(project, heeding, flags):
    project.run()
    first = videos(project)
    assert (project.run("--seeds", "0", *flags), len(heeding.calls())) == (0, 4)
    assert videos(project) == first != videos(project, "_seed0")


def test_a_reused_video_that_is_deleted_is_made_anew(project, heeding):
    assert [project.run(), project.run("--seeds", "0")] == [0, 0]
    (project.root / "outputs/m_r_seed0/cup.mp4").unlink()
    assert (project.run("--seeds", "0"), len(heeding.calls("cup"))) == (0, 2)


def test_paid_videos_are_not_bought_or_priced_again(project, seeded_server):
    project.set_up(seeded_server.entry("openai_sora", usd_per_second=1, seconds=2), "cup")
    video_of_seed, seeded_server.video_of_seed = seeded_server.video_of_seed, None
    project.run()
    seeded_server.video_of_seed = video_of_seed
    project.run("--seeds", "0", "1", "--dry-run")
    assert project.said.count("$2.00") == 1
    assert (project.run("--seeds", "0", "1"), len(seeded_server.jobs)) == (0, 2)


def test_an_ignored_seed_stops_the_run_at_the_first_equal_video_which_is_made_again(project, repository):
    project.set_up(repository.wrapper(), *"abc")
    assert (project.run("--seeds", "1", "2", "3"), len(repository.calls())) == (1, 4)
    assert videos(project, "_seed2") == {}
    repository.heed_seed(*"abc")
    assert (project.run("--seeds", "1", "2", "3"), len(repository.calls())) == (0, 10)


def test_a_function_that_ignores_its_seed_is_stopped_at_its_first_equal_video(project):
    def run(folder, *, heeds=False, **keywords):
        def model(request):
            asked.append(request.id)
            return np.full((4, 16, 16, 3), 50 * request.seed if heeds else 0, np.uint8)

        return generate(model, f"outputs/{folder}", tasks="tasks", **keywords)

    asked = []
    project.set_up({}, *"ab")
    run("first", seed=0)
    with pytest.raises(SeedIgnored):
        run("second", seed=1)
    assert (asked, list(project.root.glob("outputs/second/*.mp4"))) == (["a", "b", "a"], [])
    assert run("second", seed=1, heeds=True).complete
    assert run("other_weights", seed=2, step=5).complete


def test_a_daemon_or_a_service_that_ignores_its_seed_is_stopped_too(project, repository, server):
    project.set_up(server.entry("openai_sora"), *"abc")
    assert (project.run("--seeds", "1", "2"), videos(project, "_seed2")) == (1, {})
    assert len(server.jobs) <= 5  # the next job may be sent while a video is checked
    project.configure(m=repository.daemon())
    assert (project.run("--seeds", "3", "4", "5"), len(repository.calls())) == (1, 2)
    assert videos(project, "_seed4") == {}


def test_equal_pictures_are_found_under_other_metadata(project, repository):
    project.set_up(repository.wrapper(), "cup")
    assert project.run("--seeds", "1") == 0
    plain = write_video(project.root / "plain.mp4")
    with av.open(str(plain)) as source, av.open(str(repository.path / "video.mp4"), "w") as copy:
        copy.metadata["comment"] = json.dumps({"seed": 2})
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in source.demux(video=0):
            if packet.dts is not None:
                packet.stream = stream
                copy.mux(packet)
    assert (project.run("--seeds", "1", "2"), videos(project, "_seed2")) == (1, {})


def test_one_task_that_is_equal_under_every_seed_does_not_block_the_run(project, repository):
    project.set_up(repository.wrapper(), "blank", "cup")
    repository.heed_seed("cup")
    assert [project.run("--seeds", "1", "2") for _ in range(2)] == [1, 0]
    assert videos(project, "_seed2").keys() == {"blank", "cup"}
