"""Which tasks are one scene, and that every reader of a run goes by it."""

import csv
import json
import os
from pathlib import Path

import pytest
from PIL import Image

from stevo_plugin.agreement.raters import RunRaters, pooled
from stevo_plugin.benchmark.selection import sample_ids, select
from stevo_plugin.benchmark.submission import load_submission
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.benchmark.twins import plan_twins, write_twins
from stevo_plugin.cli.main import main
from stevo_plugin.runs.folder import load_run
from stevo_plugin.scoring.hiding_cost import cost_of_hiding
from stevo_plugin.scoring.paired import Paired, task_pairs
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.voting.store import VoteStore
from tests.support.own_tasks import PROMPTS, write_own_task, write_streets
from tests.support.samples import noise, write_outputs
from tests.support.simulated_runs import save, simulated_run

VISIBLE = "A cyclist rides on."


def scenes(root):
    return {task.id: task.scene for task in load_tasks(root).values()}


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ({"dog_truck": ("a", None), "dog_pan": ("a", None), "cat_pan": ("b", None)}, "dog dog cat_pan"),
        ({"one": ("a", None), "two": ("a", None)}, "one one"),
        ({"one": ("a", "Park "), "two": ("b", "park"), "three": ("c", 7)}, "Park Park 7"),
        ({"one": ("a", "park"), "two": ("b", "park"), "three": ("b", None)}, "park park park"),
        ({"one": ("a", "park"), "two": ("a", "lane")}, "lane lane"),
        ({"a_curtain": ("a", "park"), "a_00": ("b", None)}, "park park"),
        ({"a_curtain": ("a", "park"), "a_lightoff": ("b", "lane")}, "park lane"),
        ({"x_1": ("a", None), "x_2": ("a", None), "x_3": ("b", None), "x_4": ("b", None)}, "x x x_3 x_3"),
        ({"x": ("a", None), "x_1": ("b", None), "x_2": ("b", None)}, "x x_1 x_1"),
        ({"one": ("a", {"rain": 1}), "two": ("b", {"rain": 1})}, "one two"),
    ],
)
def test_tasks_that_share_a_scene_key_or_a_frame_are_one_scene(tmp_path, tasks, expected):
    for task_id, (picture, scene) in tasks.items():
        write_own_task(tmp_path, task_id, picture=picture, scene=scene)
    assert scenes(tmp_path) == dict(zip(tasks, expected.split(), strict=True))


@pytest.mark.parametrize(("stated", "expected"), [(False, "dog dog dog dog_ball"), (True, "a b c d")])
def test_a_frame_that_was_saved_again_is_the_same_frame(tmp_path, stated, expected):
    picture = Image.fromarray(noise("dog", (16, 9))).resize((640, 360), Image.Resampling.BICUBIC)
    with_ball = picture.copy()
    with_ball.paste("white", (300, 200, 312, 212))
    frames = {
        "dog_pan": (picture, "png", {}),
        "dog_truck": (picture, "png", {"compress_level": 1}),
        "dog_tunnel": (picture, "jpg", {"quality": 75}),
        "dog_ball": (with_ball, "png", {}),
    }
    for (task_id, (image, suffix, options)), scene in zip(frames.items(), "abcd", strict=True):
        write_own_task(tmp_path, task_id, scene=scene if stated else None)
        (tmp_path / task_id / f"{task_id}_init_frame.png").unlink()
        image.save(tmp_path / task_id / f"{task_id}_init_frame.{suffix}", **options)
    assert scenes(tmp_path) == dict(zip(frames, expected.split(), strict=True))


def test_a_task_on_a_frame_of_the_benchmark_joins_its_scene_and_merges_none(tmp_path):
    for task_id in ("ice_curtain", "wax_curtain"):
        write_own_task(tmp_path / "image_implied", task_id, picture="same", category="scalar_state")
    write_own_task(tmp_path / "mine", "van", picture="same", category="scalar_state")
    assert scenes(tmp_path) == {"ice_curtain": "ice", "wax_curtain": "wax", "van": "ice"}


@pytest.mark.skipif("STEVO_TEST_DATA" not in os.environ, reason="needs the list of the released tasks")
@pytest.mark.parametrize("in_sets", [True, False])
def test_the_benchmark_keeps_its_85_scenes_and_6_categories_whatever_its_frames(tmp_path, in_sets):
    with Path(os.environ["STEVO_TEST_DATA"], "dataset_index.tsv").open() as index:
        rows = list(csv.DictReader(index, delimiter="\t"))
    for row in rows:
        root = tmp_path / row["set"] if in_sets else tmp_path
        write_own_task(root, row["id"], picture="same", level=row["level"], category=row["category"])
    tasks = load_tasks(tmp_path)
    assert {task.id: task.scene for task in tasks.values()} == {row["id"]: row["base"] for row in rows}
    assert len({task.category for task in tasks.values()}) == 6


def test_a_sample_takes_each_scene_once_and_a_shard_keeps_it_whole(tmp_path):
    ids = write_streets(tmp_path / "tasks", 4)
    tasks = load_tasks(tmp_path / "tasks")
    assert len({tasks[task_id].scene for task_id in sample_ids(tasks, 4, camera=False)}) == 4
    submission = load_submission(write_outputs(tmp_path / "outputs", ids[:1]), tasks)
    shard = select(submission, pattern=None, exclude_baseline=False, shard=(2, 4))
    assert shard == {f"street1_{hiding}" for hiding in PROMPTS}


def streets_of_which_one_run_knows_the_scenes(knowing):
    ids = [f"street{number}_{hiding}" for number in range(10) for hiding in PROMPTS]
    runs = [simulated_run("new", ids, failing=ids[:6]), simulated_run("old", ids)]
    for task in runs[knowing].tasks.values():
        task.own_scene = task.id.partition("_")[0]
    return runs


@pytest.mark.parametrize("knowing", [0, 1])
def test_seeds_have_the_scenes_that_either_of_them_knows(knowing):
    table = AnswerTable(streets_of_which_one_run_knows_the_scenes(knowing))
    assert len({task.scene for task in table.tasks.values()}) == 10


@pytest.mark.parametrize("knowing", [0, 1])
def test_two_scenes_that_regress_are_two_observations(knowing):
    runs = streets_of_which_one_run_knows_the_scenes(knowing)
    pairs = task_pairs(*(AnswerTable([run]) for run in runs), "state_progress")
    assert Paired(pairs).p_drop == pytest.approx(0.25)


def test_a_run_stores_scenes_and_categories_and_a_new_one_costs_no_call(workspace):
    root, options = workspace.path / "own", {"criteria": "coherence", "run_name": "mine"}
    ids = write_streets(root, 1)
    write_outputs(workspace.path / "videos", ids)
    workspace.evaluate("videos", tasks=root, **options)
    [folder] = workspace.path.glob("**/mine")
    before = load_run(folder)
    assert set(before.scenes.values()) == {"street0"}
    judge = RunRaters(before).judge
    assert {
        scene for scene, *_ in pooled("both", [judge, judge]).beside(pooled("", [judge]), "coherence")
    } == {"street0"}

    write_streets(root, 1, scene="junction", category="Night driving")
    workspace.evaluate("videos", tasks=root, offline=True, **options)
    after = load_run(folder)
    assert {(task.scene, task.category) for task in after.tasks.values()} == {("junction", "night_driving")}
    assert [task.digest for task in after.current] == [task.digest for task in before.current]
    summary = json.loads((folder / "summary.json").read_text())
    assert summary["by_category"]["night_driving"]["coherence"]["judged"] == 3


def test_a_task_gives_the_visible_prompt_of_its_scene(tmp_path):
    root = tmp_path / "tasks"
    write_streets(root, 2, category="driving")
    keys = {"picture": "street0", "scene": "Main St / north", "category": "driving"}
    write_own_task(root, "street0_truck", prompts={"video_WM_visible": VISIBLE}, **keys)
    plan = plan_twins(load_tasks(root))
    assert list(plan.left_out) == ["street1"]
    write_twins(plan.twins, tmp_path / "twins")
    [twin] = load_tasks(tmp_path / "twins").values()
    assert (twin.video_prompt, twin.hiding) == (VISIBLE, "none")
    assert (twin.scene, twin.category) == ("Main St / north", "driving")


def test_a_visible_prompt_that_is_the_hidden_one_gives_no_twin(tmp_path):
    write_own_task(tmp_path, "van", prompts={"video_WM_visible": PROMPTS["truck"]})
    assert list(plan_twins(load_tasks(tmp_path)).left_out) == ["van"]


@pytest.mark.parametrize("twin", ["street_00", "street_truck_00"])
def test_a_twin_pairs_with_its_scene_under_either_name(twin):
    hidden = simulated_run("hidden", ["street_truck", "street_pan"])
    for task in hidden.tasks.values():
        task.own_scene = "street"
    [pair] = cost_of_hiding([hidden], [simulated_run("visible", [twin])]).scenes
    assert (pair.name, len(pair.hidden.tasks)) == ("street", 2)


@pytest.mark.parametrize("knowing", [0, 1])
def test_a_gate_counts_the_scenes_that_either_side_knows(tmp_path, knowing, capsys):
    new, old = (save(run, tmp_path) for run in streets_of_which_one_run_knows_the_scenes(knowing))
    options = [f"--baseline={old}", "--gate-metrics=state_progress", "--format=json"]
    assert main(["summarize", str(new), *options]) == 11
    assert {each["scenes"] for each in json.loads(capsys.readouterr().out)["gate"]["comparisons"]} == {10}


def test_frames_are_compared_again_only_when_a_task_or_a_frame_has_changed(tmp_path, monkeypatch):
    monkeypatch.setattr("stevo_plugin.digests._SETTLED_SECONDS", -1)
    root, records, comparisons = tmp_path / "tasks", VoteStore(tmp_path / "store").scenes, []
    monkeypatch.setattr(
        "stevo_plugin.benchmark.same_pictures.same_pictures", lambda files: comparisons.append(files) or []
    )

    def remembered_scenes():
        return [task.scene for task in load_tasks(root, records).values()]

    for task_id, picture in {"one": "a", "three": "b", "two": "a"}.items():
        write_own_task(root, task_id, picture=picture)
    assert remembered_scenes() == remembered_scenes() == ["one", "three", "one"]
    assert len(comparisons) == 1

    (root / "three/three_init_frame.png").write_bytes((root / "one/one_init_frame.png").read_bytes())
    assert remembered_scenes() == ["one", "one", "one"]
    task_file = root / "two/two.yaml"
    task_file.write_text(task_file.read_text() + "\nscene: park\n")
    assert remembered_scenes() == ["park", "park", "park"]
