"""The reference's command, with its tables and its exit codes."""

import json

import pytest

from eval.summarize_results import main
from tests.support.reference_runs import SLUG, write_reference_run
from tests.support.simulated_runs import judge_settings, save, simulated_run, task_ids

CONTROL = {"occlusion_done": True, "trigger_applied": True}
PAPER = {
    "ice_00": CONTROL | {"artifact": False, "coherence": True, "state_evol": True},
    "ice_curtain": CONTROL | {"artifact": True, "coherence": True, "state_evol": True},
    "ice_lightoff": {"state_evol": False},
}


@pytest.fixture
def summarize(capsys):
    def run(folder, *flags):
        code = main(["--run_dir", str(folder), *flags])
        out, err = capsys.readouterr()
        return code, [" ".join(line.split()) for line in out.splitlines()], err

    return run


def test_version_a_is_silent_and_fills_in_the_statistics(summarize, tmp_path):
    assert summarize(write_reference_run(tmp_path, PAPER)) == (0, [], "")
    stored = json.loads((tmp_path / "summary.json").read_text())
    assert (stored["overall"]["avg_task_success"], stored["by_level"]["1"]["num_tasks"]) == (0.5, 3)
    assert stored["tasks"][0]["task_success"] is True


def test_version_as_table_has_the_raw_artifact_rate(summarize, tmp_path):
    assert summarize(write_reference_run(tmp_path, PAPER), "--print_llm")[1][1:] == [
        "Group N St.Prog Physics Coherence Success Observ. Action Ctrl.Suc",
        "all 3 0.667 0.500 1.000 0.500 1.000 1.000 1.000",
        "baseline 1 1.000 0.000 1.000 1.000 1.000 1.000 1.000",
        "occluded 2 0.500 1.000 1.000 0.000 1.000 1.000 1.000",
    ]


def test_version_b_names_its_judge_and_has_its_own_columns(summarize, tmp_path):
    write_reference_run(tmp_path, {"ice": {"physical_inaccuracy": True, "state_evol": True}}, version="B")
    assert summarize(tmp_path)[1] == [f"Judge: {SLUG}"]
    assert summarize(tmp_path, "--print_llm", "--judge", SLUG)[1][1:4] == [
        "Group N St.Prog Phys.Inac Success Observ. Action Ctrl.Suc",
        "all 1 1.000 1.000 0.000 n/a n/a n/a",
        "baseline 0 n/a n/a n/a n/a n/a n/a",
    ]
    assert json.loads((tmp_path / "summary.json").read_text())["overall"][SLUG]["avg_task_success"] == 0


def test_several_judges_need_a_choice(summarize, tmp_path):
    ids = task_ids(1)
    run = simulated_run("both", ids, protocol="physics")
    run.by_judge = True
    run.judgings += simulated_run(
        "both", ids, protocol="physics", failing=ids, settings=judge_settings("b")
    ).judgings
    folder = save(run, tmp_path)
    code, _, err = summarize(folder)
    assert (code, "--judge: gemini__judge-1, gemini__b" in err) == (1, True)
    assert summarize(folder, "--print_llm", "--judge=gemini__judge-1")[1][2].startswith("all 2 1.000")
    assert summarize(folder, "--print_llm", "--judge=gemini__b")[1][2].startswith("all 2 0.000")
    assert summarize(folder, "--judge=nobody")[0] == 1


def test_the_human_table_takes_the_majority_and_drops_ties(summarize, tmp_path):
    yes, no = {"state_evol": True}, {"state_evol": False}
    labels = {"ice_curtain": {"a": yes, "b": yes, "c": no}, "ice_lightoff": {"a": yes, "b": no}}
    lines = summarize(write_reference_run(tmp_path, PAPER, annotations=labels), "--print_human")[1]
    assert lines[2] == "all 2 1.000 n/a n/a n/a n/a n/a n/a"


def test_no_tasks_and_no_summary_are_errors(summarize, tmp_path):
    assert summarize(tmp_path)[0] == 1
    code, _, err = summarize(write_reference_run(tmp_path, {}))
    assert (code, "no tasks" in err) == (1, True)
