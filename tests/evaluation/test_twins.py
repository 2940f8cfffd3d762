"""Twins never enter the hidden tasks' scores, wherever they are put."""

import shutil

import pytest

from stevo_plugin.api import SetupError, evaluate
from tests.support.samples import write_outputs, write_task
from tests.support.scripted_judge import ScriptedJudge

HIDDEN = ["ice_cardboard", "ice_curtain", "jug_cardboard"]
TWINS = ["ice_00", "jug_00"]
SCORES = (
    "metrics",
    "by_category",
    "by_occlusion",
    "overall",
    "by_level",
    "coverage",
    "complete",
    "failure_modes",
)


@pytest.fixture
def judged(tmp_path, monkeypatch, stevo):
    monkeypatch.chdir(tmp_path)
    for task_id in HIDDEN:
        write_task(tmp_path / "hidden", task_id)
    assert stevo("twins", "--tasks=hidden", "--out=twins")[0] == 0
    for folder in ("hidden", "twins"):
        shutil.copytree(folder, "both", dirs_exist_ok=True)

    def run(tasks, ids, **options):
        judge = ScriptedJudge(dict.fromkeys(HIDDEN, "reset"))
        return evaluate(write_outputs(tmp_path / "outputs", ids), tasks=tasks, judge=judge, **options)

    return run


@pytest.mark.parametrize("with_videos", [TWINS, []])
def test_twins_in_the_same_tasks_folder_change_no_figure(judged, stevo, with_videos):
    alone = judged("hidden", HIDDEN, run_name="alone")
    mixed = judged("both", HIDDEN + with_videos)
    assert {key: mixed.summary[key] for key in SCORES} == {key: alone.summary[key] for key in SCORES}
    assert "Left out of the scores: 2 twins derived by pytest-stevo" in mixed.text
    assert stevo("summarize", mixed.run_dir, "--min=state_progress=0.1")[0] == 1
    assert ("Fails only when hidden  2" in stevo("summarize", mixed.run_dir)[1]) == bool(with_videos)
    again = judged("both", HIDDEN + with_videos)
    assert (again.summary["usage"]["latest"]["calls"], again.summary["tasks"]) == (0, mixed.summary["tasks"])


def test_twins_alone_cannot_pass_for_the_hidden_tasks_beside_them(judged):
    result = judged("both", TWINS, min={"state_progress": 0.1})
    assert (result.summary["metrics"]["state_progress"]["judged"], result.exit_code) == (0, 10)


def test_a_run_of_twins_is_labelled(judged):
    result = judged("twins", TWINS)
    assert result.summary["metrics"]["state_progress"]["passed"] == 2
    assert {"kind": "scores_of_twins", "twins": "visible"} in result.summary["findings"]
    assert all(notice in result.text for notice in result.summary["notices"])
    assert '"derived":true' in (result.run_dir / "results.jsonl").read_text()


@pytest.mark.parametrize("order", [1, -1])
def test_neither_takes_the_others_run_folder(judged, order):
    first, second = [("hidden", HIDDEN), ("twins", TWINS)][::order]
    summary = judged(*first, criteria="coherence").run_dir / "summary.json"
    before = summary.read_bytes()
    with pytest.raises(SetupError, match=r"visible twins.*run_name"):
        judged(*second, criteria="coherence")
    assert summary.read_bytes() == before
