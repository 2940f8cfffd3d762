import pytest

from stevo_plugin.errors import SetupError
from stevo_plugin.tracking.checkpoints import step_in_name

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
    "final": None,
    "wan2.2": None,
    "seed3": None,
    "run-7": None,
    "wan_500m": None,
    "lr1e-4": None,
}


def test_the_step_is_read_from_the_names_that_trainers_write():
    assert {name: step_in_name(name) for name in STEPS} == STEPS


@pytest.mark.parametrize("name", ["2026-01-05", "steps50_ckpt1000", "step1.5", "step_1_500", "epoch3_1200"])
def test_a_name_with_no_clear_step_is_refused(name):
    with pytest.raises(SetupError, match="gives no clear step"):
        step_in_name(name)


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
    lab.checkpoint("step5/seed2", seed=2, tasks=["ice_cardboard"])
    assert lab.track("outputs") == 10
    assert lab.rows()[5]["reason"].startswith("Seed 2: 1 of 2 tasks have no video")
