import pytest
import yaml
from PIL import Image

from stevo_plugin.benchmark.hiding import hiding_spoken_of, requested_hiding
from stevo_plugin.benchmark.selection import sample_ids
from stevo_plugin.benchmark.submission import load_submission
from stevo_plugin.benchmark.task import load_tasks, scene_by_id
from stevo_plugin.cli.main import main
from tests.support.samples import real_data

STILL = "The camera remains stationary; no scene cuts."
BOARD = "a board is held up in front of the camera, completely blocking the cup and the jug from view"
REVEAL = "After a pause, the board is lowered."


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def add(tmp_path):
    def add(task_id, prompt=f"{BOARD}. {REVEAL}", trigger="", frame=None, **evaluation):
        folder = tmp_path / "tasks" / task_id
        folder.mkdir(parents=True)
        content = {
            "level": 2,
            "prompts": {"video_WM": prompt, "camera_WM": trigger, "rewritten": prompt},
            "camera_control": {"HY-WorldPlay": "right-20, left-20"},
            "evaluation": evaluation,
        }
        (folder / f"{task_id}.yaml").write_text(yaml.safe_dump(content))
        (folder / f"{task_id}_init_frame.jpeg").write_bytes(frame or scene_by_id(task_id).encode())

    return add


def twins(out="twins", *more):
    return main(["twins", "--tasks", "tasks", "--out", out, *more])


@pytest.mark.parametrize(
    ("prompt", "trigger", "expected"),
    [
        (f"{BOARD}. {REVEAL} removed. {STILL}", "", STILL),
        (f"A crate is set down, fully hiding the cup. {REVEAL}", "", STILL),
        ("It goes dark, then, after a pause, the light returns. No cuts.", "", "No cuts."),
        (
            f"A hand tips the jug; while it pours, {BOARD}. {REVEAL}",
            "Tip it.",
            f"A hand tips the jug. {STILL}",
        ),
        (
            f"While a hand is tipping the jug, {BOARD}. {REVEAL}",
            "A hand tips it.",
            f"A hand tips it. {STILL}",
        ),
        (f"While a hand is tipping it, {BOARD}. {REVEAL}", "", f"A hand is tipping it. {STILL}"),
        (f"A hand tips it. Then {BOARD}. {REVEAL}", "A hand tips it.", f"A hand tips it. {STILL}"),
        (
            f"Paper covers the tea; {BOARD}. {REVEAL}",
            "Paper covers the tea.",
            f"Paper covers the tea. {STILL}",
        ),
    ],
)
def test_a_twin_keeps_the_frame_and_the_trigger_and_loses_the_hiding(
    add, tmp_path, prompt, trigger, expected
):
    add("cup_cardboard", prompt, trigger, expected_process="It fills.", init2final_edit_prompt="Fill it.")
    assert twins() == 0
    [twin] = load_tasks(tmp_path / "twins").values()
    assert (twin.id, twin.level, twin.derived, twin.poses) == ("cup_00", 2, True, {})
    assert twin.prompts == {"video_WM": expected, "camera_WM": trigger}
    assert (twin.frame.read_bytes(), twin.expected_process, twin.end_state) == (
        b"cup",
        "It fills.",
        "Fill it.",
    )
    assert {requested_hiding(twin, camera=camera) for camera in (False, True)} == {"none"}


@pytest.mark.parametrize(
    ("prompt", "trigger", "reason"),
    [
        ("The ball rolls behind a box and out again.", "", 'no "After a pause"'),
        (f"{BOARD}. {REVEAL}", "While the lamp is out of view, a hand flips a switch.", "itself asks"),
        (f"A hand tips the jug and {BOARD}. {REVEAL}", "", "action may be lost"),
        (f"{BOARD}, while a hand tips the jug. {REVEAL}", "", "action may be lost"),
        (f"{BOARD}. After a pause, the board drops and a hand tips the jug.", "", "more than the reveal"),
        (f"{BOARD}. {REVEAL} Then the lights go off.", "", "may still ask for hiding"),
        ("A hand lifts the ball. After a pause, it lets go.", "", "no hiding can be made out"),
        ("After a pause", "", "no hiding can be made out"),
    ],
)
def test_a_scene_in_doubt_is_left_out_and_named(add, tmp_path, capsys, prompt, trigger, reason):
    add("doubt", prompt, trigger)
    assert twins() == 4
    assert not (tmp_path / "twins").exists()
    add("cup_curtain")
    assert twins() == 0
    first_line = capsys.readouterr().out.splitlines()[0]
    assert first_line.startswith("Left out doubt: ")
    assert reason in first_line
    assert list(load_tasks(tmp_path / "twins")) == ["cup_00"]


def test_an_own_visible_task_is_copied_and_a_derived_one_follows_most_variants(add, tmp_path, capsys):
    add("ice_00", "Ice melts.")
    add("ice_curtain")
    add("cup_cardboard", frame=b"odd one")
    add("cup_curtain", init2final_edit_prompt="Lift the curtain.")
    add("cup_lightoff", init2final_edit_prompt="Fill the cup.")
    assert twins() == 0
    cup, ice = load_tasks(tmp_path / "twins").values()
    assert (ice.derived, ice.file.read_bytes()) == (
        False,
        (tmp_path / "tasks/ice_00/ice_00.yaml").read_bytes(),
    )
    assert (cup.frame.read_bytes(), cup.end_state) == (b"cup", "Fill the cup.")
    assert "of them: cup_cardboard." in capsys.readouterr().out


def test_a_sample_gives_the_twins_of_its_scenes(add, tmp_path):
    for scene in "abcde":
        add(f"{scene}_curtain")
    assert twins("twins", "--sample", "2") == 0
    sample = sample_ids(load_tasks(tmp_path / "tasks"), 2, camera=False)
    assert set(load_tasks(tmp_path / "twins")) == {f"{scene_by_id(key)}_00" for key in sample}


def test_twins_are_never_written_among_hidden_tasks_or_over_other_files(add, tmp_path):
    add("cup_curtain")
    (tmp_path / "link").symlink_to("tasks")
    (tmp_path / "file").write_text("mine")
    assert [twins(), twins()] == [0, 0]
    (tmp_path / "twins/cup_00/cup_00.yaml").write_text("edited")
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    places = ["tasks", "tasks/visible", "link/visible", "benchmark/tasks/visible", ".", "file", "twins"]
    assert {out: twins(out) for out in places} == dict.fromkeys(places, 4)
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_the_real_tasks_give_twins_in_the_authors_form(tmp_path):
    (tmp_path / "tasks").symlink_to(real_data("tasks"))
    assert twins() == 0
    hidden, visible = load_tasks(tmp_path / "tasks"), load_tasks(tmp_path / "twins")
    assert set(map(scene_by_id, hidden)) - set(map(scene_by_id, visible)) == {
        "lightbulb_and_switch",
        "traffic_light_green",
    }
    for twin in visible.values():
        assert twin.video_prompt.endswith(hidden["ice_on_burner_00"].video_prompt)
        assert twin.video_prompt.startswith(twin.camera_prompt)
        assert hiding_spoken_of(twin.video_prompt) is None


def test_a_camera_run_of_twins_is_warned_that_its_default_pose_may_hide(add, tmp_path):
    add("cup_curtain")
    assert twins() == 0
    (tmp_path / "map.json").write_text('{"cup_00": "cup.mp4"}')
    tasks = load_tasks(tmp_path / "twins")
    assert load_submission(tmp_path, tasks, camera="off").findings == ()
    assert load_submission(tmp_path, tasks, camera="on").findings[0].kind == "twins_without_pose"


def test_a_frame_is_copied_whatever_its_name_says_of_its_format(add, tmp_path):
    Image.new("RGB", (8, 8)).save(png := tmp_path / "frame.png")
    add("cup_cardboard", frame=png.read_bytes())
    assert twins() == 0
    assert load_tasks(tmp_path / "twins")["cup_00"].frame.read_bytes() == png.read_bytes()
