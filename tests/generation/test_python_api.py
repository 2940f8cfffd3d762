"""A model as a Python function, called from Python."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
import yaml
from PIL import Image

from stevo_plugin.api import generate
from stevo_plugin.benchmark.manifest import generation_state, read_generator
from stevo_plugin.benchmark.selection import sample_ids
from stevo_plugin.benchmark.submission import load_submission
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.errors import SetupError
from tests.support.samples import CHECKOUT, write_video

ORANGE = np.full((6, 16, 24, 3), (240, 120, 20), dtype=np.uint8)


def steady(request):
    return ORANGE


@pytest.fixture
def run(project):
    project.set_up({}, "cup")
    return lambda model=steady, **keywords: generate(model, "outputs/m_r", **{"tasks": "tasks", **keywords})


def decoded(path):
    with av.open(str(path)) as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
        return np.array(frames), container.streams.video[0].average_rate


def test_the_model_gets_each_request_and_the_folder_is_ready_to_judge(project, run):
    requests = []
    project.set_up({}, "ice")
    about = {"name": "wan", "step": np.int64(500), "checkpoint": Path("ckpt/500"), "seed": 3}
    settings = {"guidance": np.float32(5), "hf_token": "open-sesame", "fps": 24}
    result = run(
        lambda request: requests.append(request) or ORANGE, num_frames=6, fps=7.5, settings=settings, **about
    )
    assert (result.outputs, result.made, result.kept, result.failed) == (
        project.folder,
        ("cup", "ice"),
        (),
        {},
    )
    assert vars(requests[0]) == {
        "id": "cup",
        "prompt": "Show cup.",
        "image": project.tasks / "cup" / "cup_init_frame.png",
        "pose": None,
        "num_frames": 6,
        "seed": 3,
        "checkpoint": "ckpt/500",
        "settings": settings,
        "cameras": None,
        "task": yaml.safe_load((project.tasks / "cup" / "cup.yaml").read_text()),
    }
    assert decoded(project.folder / "ice.mp4")[1] == 7.5
    submission = load_submission(project.folder, load_tasks(project.tasks))
    assert (submission.name, [case.video.name for case in submission.cases]) == (
        "wan_output_map_m_r",
        ["cup.mp4", "ice.mp4"],
    )
    assert read_generator(project.folder) == {
        "model": "wan",
        "settings": {"fps": 7.5, "num_frames": 6, "guidance": 5, "hf_token": "[key]", "settings.fps": 24},
        "checkpoint": "ckpt/500",
        "step": 500,
        "seed": 3,
        "benchmark_prompts": True,
    }
    assert b"open-sesame" not in project.written()


FORMS = {
    "odd sides": lambda: ORANGE[:, :15, :23],
    "signed floats, channels first": lambda: ORANGE.transpose(3, 0, 1, 2) / 127.5 - 1,
    "a pipeline's output": lambda: SimpleNamespace(frames=[[Image.fromarray(frame) for frame in ORANGE]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_frames_gives_the_same_video(project, run, form):
    assert run(lambda request: FORMS[form]()).failed == {}
    frames, fps = decoded(project.folder / "cup.mp4")
    assert (frames.shape, fps) == (ORANGE.shape, 16)
    np.testing.assert_allclose(frames, ORANGE, atol=4)


@pytest.mark.parametrize("form", [str, Path, Path.read_bytes])
def test_a_video_file_is_copied_unchanged(project, run, form):
    own = write_video(project.root / "own.mkv")
    assert run(lambda request: form(own)).complete
    assert project.video("cup") == own.read_bytes()


@pytest.mark.parametrize(
    ("returned", "cause"),
    [
        (None, "returned None"),
        ({"latents": ORANGE}, "a dict with latents"),
        ("tasks/cup/cup_init_frame.png", "still image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_video_fails_its_task_with_the_cause(project, run, returned, cause):
    result = run(lambda request: returned)
    assert cause in result.failed["cup"]
    assert "the map" not in result.failed["cup"]
    assert (result.complete, project.map, generation_state(project.folder)) == (False, {}, "failed")


def test_a_models_error_is_logged_without_keys_and_a_second_call_does_the_rest(project, run, monkeypatch):
    def no_cups(request):
        if request.id == "cup":
            raise RuntimeError("refused open-sesame")
        return ORANGE

    monkeypatch.setenv("FAL_KEY", "open-sesame")
    project.set_up({}, "ice")
    result = run(no_cups)
    assert result.made == ("ice",)
    assert "The model raised RuntimeError: refused [key]." in result.failed["cup"]
    assert "in no_cups" in (project.folder / "logs" / "cup.log").read_text()
    assert b"open-sesame" not in project.written()
    result = run(steady)
    assert (result.made, result.kept, project.mapped()) == (("cup",), ("ice",), {"cup", "ice"})


@pytest.mark.parametrize("stop", [KeyboardInterrupt, SystemExit])
def test_a_stop_keeps_what_was_made_and_the_folder_is_unfinished(project, run, stop):
    def interrupted(request):
        assert generation_state(project.folder) == "running"
        if request.id == "ice":
            raise stop
        return ORANGE

    project.set_up({}, "ice")
    with pytest.raises(stop):
        run(interrupted)
    assert (project.mapped(), generation_state(project.folder)) == ({"cup"}, "failed")
    assert (run().made, generation_state(project.folder)) == (("ice",), "finished")


@pytest.mark.parametrize(
    "change",
    [{"step": 2}, {"seed": 2}, {"checkpoint": "b"}, {"name": "b"}, {"settings": {"prompt": 2}}, {"fps": 8}],
    ids=lambda change: next(iter(change)),
)
def test_another_model_is_not_mixed_into_a_folder(project, run, change):
    first = {"step": 1, "checkpoint": "a", "name": "a", "settings": {"prompt": 1}}
    project.set_up({}, "ice")
    run(pattern="cup", **first)
    with pytest.raises(SetupError, match=r"differ from this run.*overwrite=True"):
        run(pattern="ice", **first | change)
    assert run(overwrite=True, **first | change).made == ("cup", "ice")
    assert project.mapped() == {"cup", "ice"}


async def asynchronous(request):
    return ORANGE


@pytest.mark.parametrize(
    ("keywords", "complaint"),
    [
        ({"model": "wan"}, "is a str, not a function"),
        ({"model": asynchronous}, "async"),
        ({"model": lambda prompt, image: None}, "cannot be called with one request"),
        ({"fps": 0}, "'fps'"),
        ({"fps": float("nan")}, "'fps'"),
        ({"step": "last"}, "'step'"),
        ({"sample": 0}, "at least 1"),
        ({"sample": 0.5}, "'sample'"),
        ({"settings": {"pipe": object()}}, "'settings'"),
        ({"camera": True, "default_pose": "spin"}, "'default_pose'"),
        ({"pattern": "z*"}, "No task's id matches"),
        ({"tasks": "absent"}, "does not exist"),
    ],
)
def test_wrong_use_is_refused_before_anything_is_written(project, run, keywords, complaint):
    with pytest.raises(SetupError, match=complaint):
        run(**keywords)
    assert not project.folder.parent.exists()


def test_a_file_is_refused_as_the_outputs_folder(run):
    with pytest.raises(SetupError, match="is a file"):
        generate(steady, "models.yaml/out", tasks="tasks")


def test_it_leaves_the_process_alone_in_a_thread_and_in_an_event_loop(run, capsys, monkeypatch):
    def model(request):
        threads.append(threading.get_ident())
        return ORANGE

    async def in_a_loop():
        threads.append(threading.get_ident())
        with monkeypatch.context() as patch:
            patch.setattr(signal, "signal", None)
            return run(model, overwrite=True).made

    threads, environment = [], dict(os.environ)
    with ThreadPoolExecutor() as pool:
        assert pool.submit(asyncio.run, in_a_loop()).result() == asyncio.run(in_a_loop()) == ("cup",)
    assert threads[0] == threads[1] != threads[2] == threads[3]
    assert (capsys.readouterr(), dict(os.environ)) == (("", ""), environment)


@pytest.mark.parametrize("camera", [False, True])
def test_a_sample_is_the_judges_sample_and_a_larger_one_reuses_it(project, run, camera):
    ids = [f"{scene}_{hiding}" for scene in ("jar", "ice", "pot") for hiding in ("curtain", "lightoff")]
    project.set_up({}, *ids)
    small, large = (set(sample_ids(load_tasks(project.tasks), n, camera=camera)) for n in (2, 3))
    assert set(run(sample=2, camera=camera).made) == small
    assert (set(run(sample=3, camera=camera).made), project.manifest[None]["sample"]) == (large - small, 3)


def test_a_camera_model_gets_the_trigger_and_the_pose_and_a_short_video_is_noted(project, run):
    requests = []
    project.set_up({}, "cup", pose="left-5", trigger="Pour.")
    result = run(lambda request: requests.append(request) or ORANGE, camera=True, num_frames=81)
    assert [(each.prompt, each.pose, each.num_frames) for each in requests] == [("Pour.", "left-5", 21)]
    assert "cup (6 of 21 frames)" in result.notices[0]
    assert (project.manifest[None]["camera"], read_generator(project.folder)["benchmark_prompts"]) == (
        True,
        True,
    )


def test_rewritten_prompts_stay_declared_while_one_such_video_is_left(project, run):
    run(benchmark_prompts=False)
    project.set_up({}, "ice")
    run(keep_existing=True)
    assert read_generator(project.folder)["benchmark_prompts"] is False
    run(overwrite=True)
    assert read_generator(project.folder)["benchmark_prompts"] is True


@pytest.mark.parametrize(("about", "made"), [({}, ("cup", "ice")), ({"step": 0}, ("ice",))])
def test_an_overwrite_is_continued_only_for_weights_that_are_named(project, run, about, made):
    project.set_up({}, "ice")
    assert run(lambda request: ORANGE if request.id == "cup" else None, overwrite=True, **about).failed
    assert run(overwrite=True, **about).made == made


def test_it_is_loaded_on_demand_beside_a_trainers_own_generation_module_and_prints_nothing(project, run):
    script = """
import sys, stevo_plugin.api
assert not any(name.startswith("generation") for name in sys.modules)
import generation
from stevo_plugin.api import generate
assert generate(generation.model, "outputs/m_r", tasks="tasks").complete
assert sys.modules["generation"] is generation and "pytest" not in sys.modules
"""
    (project.root / "generation.py").write_text("import numpy\nmodel = lambda _: numpy.zeros((4, 8, 8, 3))")
    environment = {**os.environ, "PYTHONPATH": str(CHECKOUT)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr, project.mapped()) == (0, "", "", {"cup"})
