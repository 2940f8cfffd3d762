import shutil

import pytest

from stevo_plugin.tracking.steps import read_step
from tests.support.samples import write_video

STEPS = {
    "step500": 500,
    "checkpoint-1000": 1000,
    "global_step_2000": 2000,
    "5k": 5000,
    "step_1.5K": 1500,
    "epoch3-step1200": 1200,
    "epoch=3-step=1200": 1200,
    "wan2.2_step500": 500,
    "wan_2.2_14b_500": 500,
    "iter_0000800": 800,
    "000100": 100,
    "step0": 0,
    "step500_seed1_480p": 500,
    "ema_seed_2_700": 700,
    "2000steps": 2000,
    "lr1e-4_300": 300,
    "epoch3": 3,
    "step2m": 2_000_000,
    "globalStep40": 40,
    "dmd_8step_checkpoint-300": 300,
    "cfg_7": None,
    "final": None,
    "wan2.2": None,
    "seed3": None,
    "run-7": None,
    "wan_500m": None,
    "lr1e-4": None,
}


def test_the_step_is_read_from_the_names_that_trainers_write():
    assert {name: read_step(name).step for name in STEPS} == STEPS


@pytest.mark.parametrize(
    "name",
    [
        "2026-01-05",
        "steps50_ckpt1000",
        "step1.5",
        "step_1_500",
        "epoch3_1200",
        "distilled_8step_ema_000300",
        "steps50_000300",
    ],
)
def test_a_name_with_no_clear_step_is_refused(name):
    reading = read_step(name)
    assert reading.candidates
    assert reading.step is None


def test_the_step_is_read_from_the_whole_path(lab):
    lab.checkpoint("ckpt-300/take_9"), lab.checkpoint("ckpt-600/cfg_4"), lab.checkpoint("900steps/videos")
    for outputs in ("outputs", "outputs/*/*"):
        assert (lab.track(outputs), list(lab.points())) == (0, [300, 600, 900])


@pytest.mark.parametrize("path", ["ckpt-300/Step_25-Res_720p", "300/take_9", "000300/steps_25"])
def test_a_path_with_two_readings_is_refused(lab, path):
    lab.checkpoint(path)
    assert (lab.track("outputs"), lab.calls) == (4, [])
    assert f"outputs/{path} gives no clear step" in lab.text


def test_a_bare_number_in_the_folder_that_is_given_is_no_step(lab):
    lab.checkpoint("81234/300"), lab.checkpoint("81234/600")
    assert (lab.track("outputs/81234"), list(lab.points())) == (0, [300, 600])


def test_videos_of_all_checkpoints_in_one_folder_are_named(lab):
    for step in (300, 600):
        write_video(lab.path / f"outputs/validation/iter{step}_0.mp4")
    assert lab.track("outputs") == 4
    assert "outputs/validation (iter300_0.mp4, iter600_0.mp4)" in lab.text
    assert lab.watch("outputs") == 10
    assert "WARNING: Passed over 2 videos" in lab.text
    (lab.path / "outputs/checkpoint-300").mkdir()
    assert lab.track("outputs") == 10
    assert "iter300_0.mp4" in lab.text


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"model": "wan2.1"}, {"model": "wan2.2"}),
        ({"settings": {"settings": {"guidance": 5}}}, {"settings": {"settings": {"guidance": 7}}}),
        ({"settings": {"extra_args": ["--steps", "4"]}}, {"settings": {"extra_args": ["--steps", "40"]}}),
    ],
)
def test_another_model_or_other_settings_are_refused_even_after_the_first_videos_are_gone(lab, first, second):
    folder = lab.checkpoint("step100", seed=0, **first)
    assert lab.track("outputs") == 0
    lab.checkpoint("step200", seed=0, **second)
    assert (lab.track("outputs"), lab.calls) == (4, [])
    shutil.rmtree(folder)
    assert (lab.track("outputs"), lab.calls, lab.points()) == (4, [], {100: 1})
    assert (lab.track("outputs", "--allow-protocol-change"), lab.points()) == (0, {100: 1, 200: 1})
    assert "Notice: The manifests of" in lab.text


def test_names_and_settings_that_only_follow_the_weights_are_one_model(lab):
    for step, name, path in ((500, "toy_000500", "a/first.pt"), (1000, "toy_1k", "b/second.pt")):
        settings = {"extra_args": ["--ckpt_dir", path, "--size", "480"], "settings": {"lora_path": path}}
        lab.checkpoint(f"step{step}", seed=0, model=name, checkpoint=path, settings=settings)
    assert lab.track("outputs") == 0


def test_a_parent_folder_a_glob_and_a_list_give_the_same_curve_in_order_of_step(lab):
    lab.checkpoint("10k"), lab.checkpoint("checkpoint-900/videos"), lab.checkpoint("step7", step=2000)
    lab.checkpoint("tmp-checkpoint-900")
    (lab.path / "outputs/logs").mkdir()
    (lab.path / "outputs/latest").symlink_to("10k")
    assert lab.track("outputs") == 0
    assert list(lab.points()) == [900, 2000, 10_000]
    for outputs in (["outputs/*"], ["outputs/step7", "outputs/latest", lab.path / "outputs/check*/videos"]):
        assert lab.track(*outputs) == 0
        assert (list(lab.points()), lab.calls, lab.reported) == ([900, 2000, 10_000], [], [])


@pytest.mark.parametrize(
    ("other", "header", "message"),
    [
        ("checkpoint-500", {"seed": 0}, "are both step 500"),
        ("step500_ema", {"seed": 1, "checkpoint": "ema"}, "are both step 500"),
        ("step500_cfg", {"seed": 1, "settings": {"guidance": 7}}, "are both step 500"),
        ("step500_copy", {}, "are both step 500"),
        ("final", {}, "gives its step"),
        ("epoch2", {}, "counts in epochs"),
    ],
)
def test_a_folder_with_no_place_on_the_curve_is_refused_before_any_call(lab, other, header, message):
    lab.checkpoint("step500", seed=0), lab.checkpoint(other, **header)
    assert lab.track("outputs") == 4
    assert message in lab.text
    assert lab.calls == []


def test_a_path_with_no_checkpoint_is_refused(lab):
    lab.checkpoint("step1")
    assert lab.track("outputs/step1", "outputs/stpe2") == 4
    assert "no checkpoint folder at outputs/stpe2" in lab.text


def test_seeds_of_one_step_are_one_point_which_needs_them_all(lab):
    lab.checkpoint("step5/seed0", seed=0), lab.checkpoint("step5/seed1", seed=1, failing=["ice_cardboard"])
    assert lab.track("outputs") == 0
    row = lab.rows()[5]
    assert [row[key] for key in ("rate", "judged", "tasks", "seeds", "run")] == [
        *("0.75", "4", "2", "2", "step5 step5-seed1")
    ]
    assert lab.reported[-1] == "step5 + step5-seed1"
    lab.checkpoint("step5/seed2", seed=2, tasks=["ice_cardboard"])
    assert lab.track("outputs") == 10
    assert lab.rows()[5]["reason"].startswith("Seed 2: 1 of 2 tasks have no video")
