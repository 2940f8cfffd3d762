import json
import re
from pathlib import Path

import pytest
from PIL import Image

from eval import analyze_llm_human_agreement, inter_rater_agreement, model_ranking_agreement
from stevo_plugin.agreement.measures import Confusion
from stevo_plugin.cli.main import main
from stevo_plugin.reporting.confusion_picture import confusion_png
from stevo_plugin.voting.ensemble import Tally
from tests.support.reference_runs import SLUG, write_reference_run
from tests.support.simulated_runs import add_criterion, judge_settings, save, simulated_run
from tests.web.review.support import annotate


def reference_run(root, name="run", version="A", judge="abc", **people):
    """Each string holds the tasks whose state that rater passes."""
    verdicts = {task: {"state_evol": task in judge} for task in "abcd"}
    labels = {
        task: {who: {"state_evol": task in passed} for who, passed in people.items()} for task in "abcd"
    }
    return str(write_reference_run(root / name, verdicts, version=version, annotations=labels))


def rows(capsys, first="state_evol"):
    """Without the intervals."""
    lines = [re.sub(r"\(.*?\)", "", line).split() for line in capsys.readouterr().out.splitlines()]
    return [" ".join(line[1:]) for line in lines if line[:1] == [first]]


@pytest.mark.parametrize("version", "AB")
def test_the_references_folders_open_and_stay_untouched(tmp_path, capsys, version):
    folder = reference_run(tmp_path, version=version, ana="ab")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.json")}
    assert main(["agreement", folder]) == 0
    assert rows(capsys) == ["4 75.0 0.50 0.53", "100.0 50.0 75.0 2 1 0 1"]
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.json")} == before


def test_the_references_labels_correct_no_score_and_the_output_says_why(tmp_path, capsys):
    main(["agreement", reference_run(tmp_path, ana="ab"), "--json", str(tmp_path / "out.json")])
    assert "Of unknown origin: 4 labels" in capsys.readouterr().out
    written = json.loads((tmp_path / "out.json").read_text())
    assert (written["format_version"], written["runs"][0]["corrected"]) == (1, {})


def test_corrected_scores_are_shown_and_names_stay_text(tmp_path, capsys):
    run = simulated_run("run", ["ice"])
    annotate(run, "ice", "[red]\x1b[2Jana", state_evol=False)
    main(["agreement", str(save(run, tmp_path))])
    output = capsys.readouterr().out
    assert "State progress 100.0 0.0 (0.0-79.3) 1 of 1 0 small sample" in " ".join(output.split())
    assert "Labels by [red]?[2Jana" in output


def test_print_human_shows_the_majority_vote(tmp_path, capsys):
    main(["agreement", reference_run(tmp_path, ana="ab", ben="a"), "--print-human"])
    table = capsys.readouterr().out.partition("majority vote")[2].partition("Task")[2]
    assert " ".join(table.split()) == "state_evol a true b - c false d false (share true) 0.333"


@pytest.mark.parametrize("judge", ["llm", SLUG])
def test_inter_rater_takes_people_as_the_truth_in_either_order(tmp_path, capsys, judge):
    folder = reference_run(tmp_path, version="B", ana="a")
    assert inter_rater_agreement.main([folder, "--raters", "human_aggregate", judge]) == 0
    assert rows(capsys) == ["4 0.500 0.667 0.200 0.000"]


def test_inter_rater_averages_pairs_on_the_tasks_that_all_rated(tmp_path, capsys):
    folder = reference_run(tmp_path, ana="ab", ben="a")
    (tmp_path / "run/per_task/d/human_ben_report.json").write_text("{}")
    inter_rater_agreement.main([folder, "--raters", "llm", "ana", "ben"])
    assert rows(capsys)[0].startswith("3 0.556 0.583")


def test_model_ranking_agreement(tmp_path, capsys):
    folders = [reference_run(tmp_path, "one", ana="ab"), reference_run(tmp_path, "two", judge="", ana="c")]
    assert model_ranking_agreement.main(folders) == 0
    assert rows(capsys) == ["0.750 4 n/a 0"]


def test_the_confusion_table_pools_runs_and_is_drawn_under_the_references_name(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = [reference_run(tmp_path, "one", ana="ab"), reference_run(tmp_path, "two", "B", ana="abcd")]
    arguments = ["--run_dir", *folders, "--metric", "state_evol", "--level", "1"]
    assert analyze_llm_human_agreement.main(arguments) == 0
    assert rows(capsys)[1].endswith("5 1 1 1")
    with Image.open("confusion_state_evol_level1.png") as image:
        both_true, one_true = (sum(image.getpixel((x, 270))) for x in (240, 520))
    assert both_true < one_true


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--raters", "llm", "zed"], "no rater 'zed'"),
        (["--raters", "ana", "ana"], "two different names"),
        (["--raters", "ana", "human_aggregate"], "ana is part of human_aggregate"),
        (["--ranking"], "two different runs"),
        (["--confusion", "artifact"], "No task has both"),
        (["--confusion", "state"], "'state' is no field that these runs share. Use: occlusion_done"),
        (["--png", "x.png"], "need --confusion"),
        (["--margin", "5"], "between 0 and 1"),
        (["--level", "5"], "no task of level 5"),
        (["--judge", "other"], "no judge 'other'"),
    ],
)
def test_wrong_use_names_the_cause(tmp_path, capsys, arguments, message):
    assert main(["agreement", reference_run(tmp_path, ana="ab"), *arguments]) == 4
    assert message in capsys.readouterr().err


def test_a_folder_and_its_summary_are_one_run(tmp_path, capsys):
    folder = Path(reference_run(tmp_path))
    assert main(["agreement", "--ranking", str(folder), str(folder / "summary.json")]) == 4
    assert "two different runs" in capsys.readouterr().err


def test_a_folder_of_runs_and_a_copied_summary_open(tmp_path, capsys):
    for name in ("one", "two"):
        reference_run(tmp_path / "runs", name, ana="ab")
    (tmp_path / "release.json").write_bytes((tmp_path / "runs/one/summary.json").read_bytes())
    assert main(["agreement", str(tmp_path / "runs"), str(tmp_path / "release.json")]) == 0
    assert re.findall("== (.*) ==", capsys.readouterr().out) == ["one", "two", "release", "Across runs"]
    assert main(["agreement", str(tmp_path / "absent")]) == 4
    assert "There is no run in" in capsys.readouterr().err


def test_a_users_criterion_has_figures_a_corrected_score_and_its_own_polarity(tmp_path, capsys):
    run = add_criterion(simulated_run("run", "abcd"), "blurred", failing="a", good=False)
    for task_id in "abcd":
        annotate(run, task_id, "ana", blurred=task_id != "d")
    folder = str(save(run, tmp_path))
    main(["agreement", folder, "--print-human"])
    output = " ".join(capsys.readouterr().out.split())
    assert "Blurred 75.0 25.0 (" in output
    assert "true is bad for artifact, physical_inaccuracy, blurred." in output
    assert "Task blurred a true" in output
    main(["agreement", folder, "--confusion=blurred"])
    assert rows(capsys, "blurred")[1].endswith("1 0 2 1")


def test_runs_of_one_name_go_by_their_paths(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = [reference_run(Path(model), "output_map", ana="ab") for model in ("one", "two")]
    main(["agreement", *folders])
    assert [line for line in capsys.readouterr().out.splitlines() if "output_map ==" in line] == [
        f"== {model}/output_map ==" for model in ("one", "two")
    ]


@pytest.mark.parametrize("view", [[], ["--ranking"], ["--confusion", "trigger_applied"]])
def test_every_view_says_whose_verdicts_it_used_and_what_agreed_by_rule(tmp_path, capsys, view):
    one, two = (simulated_run(name, ["ice"]) for name in ("one", "two"))
    two.by_judge = True
    two.judgings += simulated_run("two", ["ice"], settings=judge_settings("judge-2")).judgings
    for run in (one, two):
        run.active["control"].results["ice"].tallies["trigger_applied"] = Tally(0, 0, 0)
        annotate(run, "ice", "ana", trigger_applied=True)
    main(["agreement", str(save(one, tmp_path)), str(save(two, tmp_path)), *view])
    output = " ".join(capsys.readouterr().out.split())
    assert "two holds several judges. Where none is named, the judge is gemini__judge-2" in output
    assert "one holds several" not in output
    assert "judges differ (gemini__judge-1; gemini__judge-2)" in output
    assert "In one, trigger_applied includes 1 answer" in output


def test_a_title_is_drawn_in_letters_that_the_font_has():
    table = Confusion(1, 2, 3, 4)
    assert confusion_png(table, "Café \N{EM DASH} A", "") == confusion_png(table, "Cafe - A", "")
