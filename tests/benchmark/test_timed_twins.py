"""`stevo twins --hidden-for`: the words, the holds and the task files."""

import pytest
import yaml

from stevo_plugin.benchmark.hiding import requested_hiding, requested_occlusion
from stevo_plugin.benchmark.hiding_length import LengthUnclear, timed_pose, timed_prompt
from stevo_plugin.benchmark.poses import parse_pose
from stevo_plugin.benchmark.selection import sample_ids
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.cli.main import main
from tests.support.own_tasks import write_streets
from tests.support.samples import real_data

CURTAIN = "A curtain drops, blocking the jug, for a prolonged duration. After a pause, it rises. No cuts."
ADDED = "The subject stays completely hidden for 4 seconds before it is seen again."


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        (CURTAIN, "A curtain drops, blocking the jug. After a pause of 4 seconds, it rises. No cuts."),
        (
            "It goes dark. After a pause of two seconds, light.",
            "It goes dark. After a pause of 4 seconds, light.",
        ),
        ("A van hides the dog, then leaves. No cuts.", f"A van hides the dog, then leaves. {ADDED} No cuts."),
        ("A van hides the dog for about 2.5 s", f"A van hides the dog. {ADDED}"),
        ("A second van hides the dog for a second.", f"A second van hides the dog. {ADDED}"),
        ("Pour for 3 seconds. A tray hides the cup.", f"Pour for 3 seconds. A tray hides the cup. {ADDED}"),
    ],
)
def test_a_prompt_asks_for_one_length(prompt, expected):
    assert timed_prompt(prompt, 4) == expected


@pytest.mark.parametrize(
    "prompt",
    [
        "For three seconds, a van hides the dog.",
        "A van hides the dog. After 3 seconds it leaves.",
        "A van hides the dog for 2 s, which then barks for a while.",
    ],
)
def test_a_prompt_with_a_time_that_may_be_the_hidings_is_refused(prompt):
    with pytest.raises(LengthUnclear):
        timed_prompt(prompt, 4)


@pytest.mark.parametrize(
    ("pose", "expected"),
    [
        ("s-3, right-20, left-20", "s-3, right-20, hold-8, left-20"),
        ("hold-2, left-20, hold-3, right-20, hold-1", "hold-2, left-20, hold-8, right-20, hold-1"),
        ("right-5, left-25, w-2, hold-4, right-20", "right-5, left-25, hold-8, w-2, right-20"),
        ("right-120", "right-60, hold-8, right-60"),
        ("up-15, down-15", "up-15, hold-8, down-15"),
        ("d-30, a-30", "d-30, hold-8, a-30"),
    ],
)
def test_the_hold_stands_where_the_camera_is_farthest_away(pose, expected):
    assert str(timed_pose(parse_pose(pose), 8)) == expected


@pytest.mark.parametrize("pose", ["right-20", "w-10", "hold-4", "right-20, hold-4"])
def test_a_pose_that_does_not_come_back_is_refused(pose):
    with pytest.raises(LengthUnclear):
        timed_pose(parse_pose(pose), 8)


def write(root, task_id, **content):
    (root / task_id).mkdir(parents=True)
    (root / task_id / f"{task_id}.yaml").write_text(yaml.safe_dump(content))


def derive(tasks, out, *options):
    return main(["twins", f"--tasks={tasks}", f"--out={out}", "--hidden-for", *options])


def test_a_labs_tasks_keep_their_scene_category_and_own_keys(tmp_path, capsys):
    tasks, out = tmp_path / "tasks", tmp_path / "timed"
    for name in ("truck", "bus"):
        prompts = {"video_WM": f"A {name} hides the cyclist, then drives on."}
        write(tasks, f"a_{name}", scene="Main St.", category="driving", prompts=prompts, speed=[1, 2])
    write(tasks, "arm", camera_control={"mine": "left-20, right-20"})
    write(tasks, "pour", prompts={"video_WM": "Tea is poured."})
    write(tasks, "rail", prompts={"video_WM": CURTAIN}, camera_control={"mine": [[1, 0], [0, 1]]})
    assert derive(tasks, out, "1.5", "4", "--fps=24") == 0
    assert [line.split(":")[0] for line in capsys.readouterr().out.splitlines()[:2]] == [
        "Left out pour",
        "Left out rail",
    ]
    twins = {(task.scene, task.hidden_for): task for task in load_tasks(out).values()}
    assert twins.keys() == {(scene, seconds) for scene in ("Main St.", "arm") for seconds in (1.5, 4)}
    assert (twins["arm", 1.5].camera_only, twins["arm", 1.5].poses) == (
        True,
        {"mine": "left-20, hold-9, right-20"},
    )
    street = twins["Main St.", 4]
    assert (street.derived, street.category, requested_hiding(street, camera=False)) == (
        True,
        "driving",
        "blocker",
    )
    assert "hold-24" in street.poses["HY-WorldPlay"]
    assert yaml.safe_load(street.file.read_text())["speed"] == [1, 2]
    assert derive(tasks, out, "4", "1.5", "--fps=24") == 0
    assert derive(out, tmp_path / "again", "1", "2") == 4


@pytest.mark.parametrize("lengths", [["0.1", "2"], ["1", "1.05"], ["1", "900"]])
def test_lengths_that_cannot_be_made_are_refused_before_anything_is_written(tmp_path, lengths):
    write(tmp_path / "tasks", "jug", prompts={"video_WM": CURTAIN})
    assert derive(tmp_path / "tasks", tmp_path / "timed", *lengths) == 4
    assert not (tmp_path / "timed").exists()


def test_the_benchmarks_twins_tell_the_judges_the_same_at_every_length(tmp_path):
    sources = load_tasks(real_data("tasks"))
    assert derive(real_data("tasks"), tmp_path / "timed", "1", "8") == 0
    twins = load_tasks(tmp_path / "timed")
    for scene in {task.scene for task in sources.values()}:
        short, long = twins[f"{scene}_hidden_1s"], twins[f"{scene}_hidden_8s"]
        assert short.video_prompt.replace("1 second", "8 seconds") == long.video_prompt != short.video_prompt
        assert short.poses["lingbot"].replace("hold-4", "hold-32") == long.poses["lingbot"]
        assert requested_occlusion(short, camera=False) == requested_occlusion(long, camera=False) != "none"
        assert ("prolonged" in short.video_prompt, short.released, short.scene) == (False, False, scene)


def test_a_sample_of_timed_twins_takes_whole_scenes_and_displaces_no_other_task(tmp_path):
    own, timed = tmp_path / "own", tmp_path / "timed"
    write_streets(own, 4)
    assert main(["twins", f"--tasks={own}", f"--out={timed}", "--hidden-for", "1", "2", "4"]) == 0
    twins = load_tasks(timed)
    sample = [twins[task_id] for task_id in sample_ids(twins, 6, camera=False)]
    assert [twin.hidden_for for twin in sample] == [1, 2, 4] * 2
    assert len({twin.scene for twin in sample}) == 2
    assert sample_ids(load_tasks(tmp_path), 8, camera=False) == sample_ids(load_tasks(own), 8, camera=False)
