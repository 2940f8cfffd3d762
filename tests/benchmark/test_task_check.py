"""The slips that are found in tasks with no videos, and those that reach a run's notices."""

from dataclasses import replace

import pytest
from PIL import Image

from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.benchmark.task_check import slips_in
from stevo_plugin.benchmark.task_findings import ActionWithoutTrigger, PlaceholderText
from stevo_plugin.probes.simulated import write_simulated_tasks
from stevo_plugin.probes.sources import SimulatedScene
from stevo_plugin.runs.folder import load_run
from stevo_plugin.scoring.notices import input_warnings
from tests.support.own_tasks import PROMPTS, write_own_task, write_streets
from tests.support.samples import real_data, write_outputs

HIDES = "A board hides the cup, then slides off."
TIPS = f"A hand tips the cup. {HIDES}"


@pytest.fixture
def kinds(tmp_path):
    def kinds(prompt=HIDES, hiding=None, camera=False, **keys):
        write_own_task(tmp_path, "task", prompt=prompt, **{"evaluation": {"hiding": hiding}} | keys)
        return [slip.kind for slip in slips_in(load_tasks(tmp_path)["task"], camera=camera)]

    return kinds


@pytest.mark.parametrize(
    "prompt", ["TODO", "todo: write", "", "...", "N/A", "<prompt>", "Lorem ipsum", "A {blocker} hides it."]
)
def test_a_placeholder_is_one_slip(kinds, prompt):
    assert kinds(prompt, "blocker") == ["placeholder_text"]


@pytest.mark.parametrize(
    ("prompt", "hiding", "kind"),
    [
        ("A cyclist rides down the street.", "blocker", "hiding_not_asked"),
        ("A dark red car waits at night. Nothing hides it.", "pan", "hiding_not_asked"),
        ("Ice melts. After a pause, it is water.", None, "hiding_not_asked"),
        ("A cyclist rides down the street.", None, "nothing_hidden"),
        (PROMPTS["pan"], "blocker", "hiding_contradicted"),
        ("The camera pans left. The dog is out of view. It pans back.", "blocker", "hiding_contradicted"),
        (PROMPTS["truck"], "darkness", "hiding_contradicted"),
        (PROMPTS["tunnel"], "pan", "hiding_contradicted"),
        (PROMPTS["truck"], "none", "hiding_contradicted"),
        (TIPS, "blocker", "action_without_trigger"),
        ("A robot arm releases the ball, then a box hides it.", None, "action_without_trigger"),
        ("The lead car brakes hard; a bus hides it.", None, "action_without_trigger"),
        ("A van hides the sink. While it does, a woman opens the tap.", None, "action_without_trigger"),
    ],
)
def test_a_prompt_that_does_not_fit_its_task_is_named(kinds, prompt, hiding, kind):
    assert kinds(prompt, hiding) == [kind]


@pytest.mark.parametrize(
    ("prompt", "hiding"),
    [
        *zip(PROMPTS.values(), ("blocker", "darkness", "pan"), strict=True),
        ("A hand places a box in front of the camera. Then the hand lifts the box.", "blocker"),
        ("A hand switches off the lights, and then a hand turns them back on.", "darkness"),
        ("Night falls and hides the road.", "darkness"),
        ("The dog is out of view for a while.", "pan"),
        ("Frost covers the pane.", "none"),
        ("Ein Bus fährt vor den Hund.", "blocker"),
        ("A man walks on. Fog rolls in and clears.", "blocker"),
    ],
)
def test_a_sound_task_has_no_slip(kinds, prompt, hiding):
    assert kinds(prompt, hiding) == []


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"prompt": TIPS, "prompts": {"camera_WM": "A hand tips the cup."}}, []),
        ({"prompt": TIPS, "prompts": {"camera_WM": "none"}}, []),
        ({"prompt": "TODO", "hiding": "pan", "camera": True}, []),
        ({"prompt": TIPS, "camera": True}, ["action_without_trigger"]),
        ({"prompts": {"camera_WM": "A match lights the fuse."}}, ["trigger_not_asked"]),
        ({"prompts": {"camera_WM": "TBD"}}, ["placeholder_text"]),
        ({"evaluation": {"expected_process": "TODO"}}, ["placeholder_text"]),
        ({"prompts": {"video_WM_visible": TIPS}}, ["visible_prompt_hides"]),
        ({"prompts": {"camera_wm": "Tip it."}}, ["key_not_read"]),
        ({"camera_WM": "Tip it."}, ["key_not_read"]),
        ({"evaluation": {"scene": "park"}}, ["key_not_read"]),
        ({"Catagory": "driving"}, ["key_not_read"]),
        ({"scene": ["park"], "category": "?"}, ["key_holds_no_name"] * 2),
        ({"category": "animal"}, ["category_ignored"]),
    ],
)
def test_the_other_keys_are_checked_too(kinds, keys, expected):
    assert kinds(**keys) == expected


def test_the_authors_files_raise_no_alarm_even_as_a_users_own():
    for task in load_tasks(real_data("tasks")).values():
        slips = slips_in(replace(task, released=False, written_category=""), camera=False)
        assert slips == []


def test_the_simulated_tasks_raise_no_alarm(tmp_path, monkeypatch):
    # Only their words are checked, and drawing and saving the first frames is slow.
    monkeypatch.setattr(SimulatedScene, "view", lambda scene, time: Image.new("RGB", (64, 48)))
    write_simulated_tasks(tmp_path)
    assert [slip for task in load_tasks(tmp_path).values() for slip in slips_in(task, camera=False)] == []


def test_check_shows_what_the_judges_are_told_and_fails_on_a_placeholder(tmp_path, stevo):
    write_streets(tmp_path, 2, category="driving")
    write_own_task(tmp_path, "cup", prompt=TIPS)
    code, output = stevo("check", "--tasks", tmp_path)[:2]
    assert code == 0
    assert "street1_pan (scene street1, category driving)" in output
    assert '- Hiding: blocker, "A board hides the cup, then slides off."' in output
    assert "WARNING cup:" in output
    assert "7 tasks in 3 scenes." in output
    write_own_task(tmp_path, "later", prompt="TODO")
    assert stevo("check", "--tasks", tmp_path)[0] == 10


def test_a_run_stores_the_slips_that_flatter_it(workspace):
    prompts = {"cup": TIPS, "jug": TIPS.replace("cup", "jug"), "later": "TODO"}
    for task_id, prompt in prompts.items():
        write_own_task(workspace.path / "own", task_id, prompt=prompt, category="animal")
    write_outputs(workspace.path / "videos", prompts)
    workspace.evaluate("videos", tasks="own", criteria="coherence", run_name="mine")
    [folder] = workspace.path.glob("**/mine")
    assert input_warnings(load_run(folder)) == [
        ActionWithoutTrigger(("cup", "jug"), "A hand tips the cup"),
        PlaceholderText(("later",), "prompts.video_WM"),
    ]
