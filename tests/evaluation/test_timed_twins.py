"""From `stevo twins --hidden-for` to the memory curve, and what timed twins are kept out of."""

import json
import shutil

import pytest

from stevo_plugin.api import SetupError, evaluate, generate
from stevo_plugin.cli.main import main
from stevo_plugin.probes.memory import SimulatedMemory
from stevo_plugin.probes.simulated import write_simulated_tasks
from stevo_plugin.probes.sources import SCENES
from stevo_plugin.runs.folder import load_run
from stevo_plugin.scoring.memory_curve import memory_curve
from tests.support.samples import write_outputs, write_task
from tests.support.scripted_judge import ScriptedJudge

HIDDEN = ["ice_cardboard", "jug_curtain"]
TIMED = [f"{scene}_hidden_{seconds}s" for scene in ("ice", "jug") for seconds in (1, 2)]
SCORES = ("metrics", "by_category", "by_hidden_seconds", "overall", "coverage", "complete")


@pytest.mark.parametrize(("seconds", "between"), [(1.5, (1, 2)), (3, (2, 4)), (None, (4, None))])
def test_a_simulated_model_is_found_to_forget_at_its_planted_length(tmp_path, monkeypatch, seconds, between):
    monkeypatch.chdir(tmp_path)
    write_simulated_tasks(tmp_path / "tasks", only=[(next(iter(SCENES)), "darkness")])
    assert main(["twins", "--tasks=tasks", "--out=timed", "--hidden-for", "1", "2", "4"]) == 0
    generate(SimulatedMemory(seconds, width=128), "outputs", tasks="timed")
    curve = memory_curve([load_run(evaluate("outputs", tasks="timed", judge="screen").run_dir)])
    assert (curve.halving.seconds, curve.halving.halved_by) == between
    assert [point.measured for point in curve.points] == pytest.approx([1, 2, 4], abs=0.25)


@pytest.fixture
def judged(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for task_id in HIDDEN:
        write_task(tmp_path / "hidden", task_id)
    assert main(["twins", "--tasks=hidden", "--out=timed", "--hidden-for", "1", "2"]) == 0
    assert main(["twins", "--tasks=hidden", "--out=visible"]) == 0

    def run(folders, ids, **options):
        tasks = "+".join(folders)
        for folder in folders:
            shutil.copytree(folder, f"tasks/{tasks}", dirs_exist_ok=True)
        judge = ScriptedJudge(dict.fromkeys(HIDDEN, "reset"))
        outputs = write_outputs(tmp_path / "outputs", ids)
        return evaluate(outputs, tasks=f"tasks/{tasks}", judge=judge, **{"run_name": tasks} | options)

    return run


def test_timed_twins_beside_their_tasks_give_the_curve_and_change_no_score(judged):
    alone, mixed = judged(["hidden"], HIDDEN), judged(["hidden", "timed"], HIDDEN + TIMED)
    assert {key: mixed.summary[key] for key in SCORES} == {key: alone.summary[key] for key in SCORES}
    assert [point.figure.passed for point in memory_curve([load_run(mixed.run_dir)]).points] == [2, 2]
    assert judged(["hidden", "timed"], HIDDEN + TIMED, min={"state_progress": 0.1}).exit_code == 1


def test_visible_twins_beside_timed_ones_are_in_no_score(judged):
    result = judged(["timed", "visible"], [*TIMED, "ice_00", "jug_00"])
    assert result.summary["metrics"]["state_progress"]["judged"] == len(TIMED)


def test_a_run_of_timed_twins_is_no_baseline_no_rival_and_takes_no_other_runs_folder(judged, capsys):
    timed, hidden = judged(["timed"], TIMED), judged(["hidden"], HIDDEN)
    visible = judged(["visible"], ["ice_00", "jug_00"])
    assert {"kind": "scores_of_twins", "twins": "timed"} in timed.summary["findings"]
    for other in (hidden, visible):
        with pytest.raises(SetupError, match="cannot be paired"):
            judged(["timed"], TIMED, baseline=other.run_dir, allow_protocol_change=True)
        with pytest.raises(SetupError, match="holds results for"):
            judged(["timed"], TIMED, run_name=other.run_dir.name)
        assert main(["summarize", str(other.run_dir), f"--baseline={timed.run_dir}"]) == 4
    capsys.readouterr()
    assert main(["compare", str(timed.run_dir), str(hidden.run_dir), "--format=json"]) == 0
    assert len({each["group"] for each in json.loads(capsys.readouterr().out)["models"]}) == 2
