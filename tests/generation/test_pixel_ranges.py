"""A model whose floats run from -1 to 1, on a scene so pale that its values also fit 0 to 1."""

import json

import av
import numpy as np
import pytest
from PIL import Image

from stevo_plugin.api import generate

LEVELS = {"a_pale": 200, "dark": 20, "z_pale": 220}


def unit(request):
    return np.full((4, 16, 16, 3), LEVELS[request.id] / 255)


def signed(request):
    return 2 * unit(request) - 1


@pytest.fixture
def run(project):
    project.set_up({}, *LEVELS)
    return lambda model, **keywords: generate(model, project.folder, tasks="tasks", name="m", **keywords)


def levels(project):
    found = {}
    for task_id in project.mapped():
        with av.open(str(project.folder / f"{task_id}.mp4")) as video:
            found[task_id] = next(video.decode(video=0)).to_ndarray(format="rgb24").mean()
    return pytest.approx(found, abs=3)


@pytest.mark.parametrize("model", [signed, unit])
@pytest.mark.parametrize("first", [None, "a_pale", "dark"])
def test_every_video_is_saved_in_the_models_range_whichever_comes_first(project, run, model, first):
    if first:
        run(model, pattern=first)
    assert run(model).complete
    assert levels(project) == LEVELS


@pytest.mark.parametrize("later", [signed, unit])
def test_a_later_call_does_not_take_the_earlier_range_on_trust(project, run, later):
    run(signed, pattern="dark")
    assert run(later, pattern="*pale").made == ("a_pale", "z_pale")
    assert (run(later).made, levels(project)) == ((), LEVELS)


def test_a_video_that_was_saved_too_dark_is_withdrawn_even_if_the_run_stops_or_leaves_it_out(project, run):
    def interrupted(request):
        if request.id == "z_pale":
            raise KeyboardInterrupt
        return signed(request)

    run(signed, pattern="a_pale")
    with pytest.raises(KeyboardInterrupt):
        run(interrupted, pattern="[dz]*")
    assert (project.mapped(), (project.folder / "a_pale.mp4").exists()) == ({"dark"}, False)


def test_a_pale_video_whose_record_has_no_range_is_made_again(project, run):
    run(signed, pattern="a_pale")
    record = project.folder / ".generation/records/a_pale.json"
    stored = json.loads(record.read_text())
    del stored["video"]["pixel_range"]
    record.write_text(json.dumps(stored))
    assert (run(signed).made, levels(project)) == (tuple(LEVELS), LEVELS)


@pytest.mark.parametrize("model", [signed, unit])
def test_with_only_pale_videos_the_initial_frame_shows_the_range(project, run, model):
    frame = project.tasks / "a_pale/a_pale_init_frame.png"
    Image.new("RGB", (64, 48), (LEVELS["a_pale"],) * 3).save(frame)
    run(model, pattern="*pale")
    assert levels(project) == {"a_pale": 200, "z_pale": 220}


def test_a_model_in_0_to_1_is_asked_once_for_each_video(run):
    asked = []
    run(lambda request: asked.append(request.id) or unit(request))
    assert asked == list(LEVELS)


def test_one_video_that_diverged_below_0_does_not_change_one_that_matches_its_frame(project, run):
    Image.new("RGB", (64, 48), (LEVELS["a_pale"],) * 3).save(project.tasks / "a_pale/a_pale_init_frame.png")
    run(lambda request: signed(request) if request.id == "dark" else unit(request), pattern="[ad]*")
    assert levels(project) == {"a_pale": 200, "dark": 20}
