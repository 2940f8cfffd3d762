import csv
import json
from collections import Counter
from pathlib import Path

import pytest

from stevo_plugin.benchmark.hiding import requested_hiding
from stevo_plugin.benchmark.selection import sample_ids, select
from stevo_plugin.benchmark.submission import load_submission
from stevo_plugin.benchmark.task import Task, base_id, scene_by_id
from stevo_plugin.errors import SetupError
from tests.support.samples import real_data

HIDINGS = {"_cardboard": "blocker", "_curtain": "blocker", "_lightoff": "darkness", "": "pan"}
SCENES = {"ice": 1, "wax": 1, "tea": 1, "ball": 2, "cart": 2, "domino": 3}


def tasks_of(levels):
    return {
        key: Task(key, level, Path(), None, "", hiding=HIDINGS[key.removeprefix(base_id(key))])
        for key, level in levels.items()
    }


TASKS = tasks_of(
    {scene + suffix: level for scene, level in SCENES.items() for suffix in HIDINGS if suffix}
    | {"switch": 5, "valve": 5, "ice_00": 1, "dog_00": 6}
)


def spread(values):
    counts = Counter(values).values()
    return max(counts) - min(counts)


def test_the_order_is_pinned_whatever_the_order_of_the_folder():
    expected = """
    wax_lightoff domino_curtain switch cart_lightoff tea_curtain valve ball_cardboard ice_lightoff
    domino_lightoff cart_cardboard wax_cardboard ball_lightoff ice_cardboard tea_lightoff
    domino_cardboard cart_curtain ball_curtain wax_curtain tea_cardboard ice_curtain ice_00
    dog_00"""
    assert sample_ids(TASKS, 999, camera=False) == expected.split()
    assert sample_ids(dict(reversed(TASKS.items())), 999, camera=False) == expected.split()


def test_a_sample_grows_by_scene_and_takes_visible_tasks_last():
    order = sample_ids(TASKS, 10**30, camera=False)
    assert sorted(order) == sorted(TASKS)
    assert all(sample_ids(TASKS, n, camera=False) == order[:n] for n in range(1, len(order)))
    assert len(set(map(scene_by_id, order[:8]))) == 8
    assert len({TASKS[key].category for key in order[:4]}) == 4
    assert set(order[-2:]) == {"ice_00", "dog_00"}
    assert sample_ids(TASKS, 99, camera=True) == [*map(base_id, order[:8]), *order[-2:]]
    with pytest.raises(SetupError, match="at least 1"):
        sample_ids(TASKS, 0, camera=False)


def test_samples_of_the_released_tasks_are_balanced():
    with real_data("dataset_index.tsv").open() as file:
        tasks = tasks_of({row["id"]: int(row["level"]) for row in csv.DictReader(file, delimiter="\t")})
    order = [tasks[key] for key in sample_ids(tasks, 221, camera=False)]
    assert len({scene_by_id(task.id) for task in order[:85]}) == 85
    assert all(spread(task.category for task in order[:n]) <= 1 for n in range(1, 55))
    hidings = [requested_hiding(task, camera=False) for task in order]
    assert all(spread(kind for kind in hidings[:n] if kind != "pan") <= 1 for n in range(6, 86))
    assert all(hidings[:n].count("pan") >= n // 4 for n in range(6, 61))


def selected(folder, keys, camera, **choice):
    (folder / "map.json").write_text(json.dumps({key: f"{key}.mp4" for key in keys}))
    submission = load_submission(folder, TASKS, camera=camera)
    return select(submission, **{"pattern": None, "exclude_baseline": False, **choice})


def test_a_sample_ignores_which_videos_exist_and_comes_before_pattern_and_shard(tmp_path):
    sample = set(sample_ids(TASKS, 4, camera=False))
    assert selected(tmp_path, TASKS, "off", sample=4) == sample
    assert selected(tmp_path, ["ice_00", "typo"], "off", sample=4) == sample
    assert selected(tmp_path, TASKS, "off", sample=4, pattern="*_*") == {key for key in sample if "_" in key}
    first, second = (selected(tmp_path, TASKS, "off", sample=4, shard=(part, 2)) for part in (1, 2))
    assert (len(first), len(second), first | second) == (2, 2, sample)


@pytest.mark.parametrize("suffix", ["", "_curtain"])
def test_a_camera_sample_is_of_scenes_however_the_map_is_keyed(tmp_path, suffix):
    chosen = selected(tmp_path, [scene + suffix for scene in SCENES], "on", sample=4)
    assert chosen == {key + suffix * (key in SCENES) for key in sample_ids(TASKS, 4, camera=True)}
