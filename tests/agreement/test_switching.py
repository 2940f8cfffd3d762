import json
import shlex
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from stevo_plugin.agreement.judged_run import JudgedRun
from stevo_plugin.agreement.switching import judge_comparisons
from stevo_plugin.api import evaluate
from stevo_plugin.cli.main import main
from stevo_plugin.reporting.cautions import caution_text
from stevo_plugin.reporting.switching import switch_json, switch_lines
from stevo_plugin.runs.result import Result
from stevo_plugin.scoring.cautions import ImportedVerdicts
from stevo_plugin.voting.store import Vote
from stevo_plugin.voting.usage import Usage
from tests.support.judge_server import good_verdict
from tests.support.judge_services.calls import reply_text
from tests.support.simulated_runs import (
    add_criterion,
    answer,
    judge_settings,
    leave_open,
    save,
    simulated_run,
    task_ids,
)

IDS = task_ids(100, ["curtain"])
HALF = IDS[:50]


def judged(model, failing=HALF, ids=IDS, *, cost=1.0, criteria=("state",), **settings):
    """Every such run has the same videos."""
    run = simulated_run(
        "run", ids, failing=failing, criteria=criteria, settings=judge_settings(model, **settings)
    )
    run.name, run.folder = model, Path("runs", model).absolute()
    run.usage = run.latest_usage = Usage(calls=10 * len(ids), cost_usd=cost)
    return run


def compared(*runs, margin=0.05):
    [figures] = judge_comparisons([JudgedRun(run.folder, run, run) for run in runs], margin)
    return switch_json(figures) | {"lines": switch_lines(figures)}


def text_of(figures):
    return " ".join(" ".join(figures["lines"]).split())


def predicted(run, process, ids=IDS):
    for task_id in ids:
        run.predictions[task_id] = Vote({"expected_process": process}, "", run.name)
        run.active["state"].results[task_id].prediction = task_id
    return run


def test_a_judge_that_gives_the_same_answers_can_replace_a_dearer_one():
    figures = compared(judged("dear", cost=20.0), judged("cheap"))
    assert figures["answer"] == "yes"
    assert figures["sentence"] == (
        "Yes, as far as both judged: on the same 100 videos, gemini__cheap is within 5 points of "
        "gemini__dear on State progress, and largely passes the same ones; it cost $0.0100 a video "
        "against $0.20."
    )
    assert "A $20.00 1,000 100 $0.20 10.0" in text_of(figures)
    assert json.loads(json.dumps(figures, allow_nan=False)) == figures


def test_a_lenient_judge_cannot_and_its_test_is_mcnemars():
    from scipy.stats import binomtest

    figures = compared(judged("dear"), judged("cheap", IDS[14:52]))
    [bias] = figures["bias"]
    assert (bias["rates"], bias["difference"]) == ([0.5, 0.62], 0.12)
    assert bias["p_value"] == pytest.approx(binomtest(14, 16).pvalue)
    assert figures["sentence"].startswith(
        "No: on the same 100 videos, gemini__cheap in place of gemini__dear moves State progress by +12.0 (+"
    )


@pytest.mark.parametrize("flips", [6, 7, 9])
def test_a_bias_has_one_interval_however_many_metrics_are_tested(flips):
    [alone] = compared(judged("dear"), judged("cheap", HALF[flips:]))["bias"]
    rows = compared(judged("dear", criteria=None), judged("cheap", HALF[flips:], criteria=None))["bias"]
    assert next(row["ci95"] for row in rows if row["metric"] == alone["metric"]) == alone["ci95"]
    assert any(row["significant"] for row in rows) == (flips == 9)


@pytest.mark.parametrize("reason", ["pending", "cut_off", "stale"])
def test_an_unfinished_judge_has_no_bias_and_gets_no_answer(reason):
    cheap = judged("cheap", HALF[20:])
    leave_open(cheap, "state", IDS[-3:], reason)
    figures = compared(judged("dear"), cheap)
    assert (figures["answer"], figures["bias"], figures["no_verdict"][1][reason]) == ("unknown", [], 3)
    assert (figures["agreement"], figures["judges"][1]["cost"]["usd_per_video"]) == ([], None)


def test_answers_by_rule_alone_give_a_judge_no_rate():
    runs = [answer(judged(m, criteria=["control"]), "trigger_applied", IDS[:90], "by rule") for m in "ab"]
    answer(runs[1], "trigger_applied", IDS[90:], None)
    assert [row["metric"] for row in compared(*runs)["bias"]] == ["observation_control"]


def test_no_sign_of_bias_is_no_yes_until_the_interval_is_inside_the_margin():
    runs = judged("dear"), judged("cheap", IDS[5:55])
    assert compared(*runs)["answer"] == "unknown"
    assert "points in State progress, where the margin is 5" in compared(*runs)["sentence"]
    assert compared(*runs, margin=0.1)["answer"] == "yes"


def test_a_judge_that_fails_everything_gets_no_yes_from_a_model_at_the_floor():
    figures = compared(judged("dear", IDS[1:]), judged("cheap", IDS))
    assert figures["answer"] == "unknown"
    assert "not shown to pass the same videos for state_evol" in figures["sentence"]


def test_equal_scores_from_different_videos_are_a_no():
    figures = compared(judged("dear"), judged("cheap", IDS[25:75]))
    assert (figures["answer"], figures["bias"][0]["difference"]) == ("no", 0)
    assert "pass different ones for state_evol (kappa 0.00)" in figures["sentence"]


def test_only_verdicts_on_the_same_video_and_task_count():
    dear, cheap = judged("dear"), judged("cheap")
    results = cheap.active["state"].results
    state = results[IDS[0]].criterion
    results |= {IDS[0]: Result(state, error="refused"), IDS[1]: Result(state, error="blocked")}
    answer(cheap, "state_evol", IDS[2:5], None)
    del results[IDS[5]]
    cheap.tasks[IDS[6]].video_sha256, cheap.tasks[IDS[7]].digest = "another video", "another prompt"
    figures = compared(dear, cheap)
    assert figures["left_out"] == {"other_video": 1, "other_task_content": 1}
    assert +Counter(figures["no_verdict"][1]) == {"error": 2, "abstained": 3, "not_judged": 1}
    assert (figures["videos"], figures["bias"][0]["tasks"], figures["agreement"][0]["tasks"]) == (98, 92, 92)
    assert (figures["answer"], figures["agreement"][0]["accuracy"]) == ("unknown", 1)
    assert "B 2 0 0 0 3 1 Left out: 1 task without the same video in both." in text_of(figures)


def test_the_answer_counts_only_the_videos_that_both_judged():
    cheap = judged("cheap", [])
    cheap.active["state"].results = {task_id: cheap.active["state"].results[task_id] for task_id in HALF}
    assert compared(judged("dear"), cheap)["sentence"].startswith("No: on the same 50 videos")


def test_answers_by_rule_are_in_the_score_but_are_no_agreement():
    runs = [answer(judged(m, criteria=["control"]), "trigger_applied", IDS[:90], "by rule") for m in "ab"]
    figures = compared(*runs)
    assert [row["tasks"] for row in figures["agreement"]] == [100, 10]
    assert [row["tasks"] for row in figures["bias"]] == [100, 100, 100]


@pytest.mark.parametrize("failing", [HALF, []])
def test_different_predictions_allow_neither_a_yes_nor_a_no(failing):
    cheap = predicted(predicted(judged("cheap", failing), "It melts. "), "It boils.", IDS[:3])
    figures = compared(predicted(judged("dear"), "It melts."), cheap)
    assert (figures["answer"], figures["predictions"]["tasks"]) == ("unknown", IDS[:3])
    assert "Warning: on 3 of 100 videos their state verdicts rest on different predictions" in text_of(
        figures
    )


def test_judges_picked_by_name_are_warned_of_too(tmp_path, capsys):
    both, cheap = replace(predicted(judged("dear"), "It melts."), by_judge=True), judged("cheap")
    both.judgings += cheap.judgings
    both.predictions["own"] = Vote({"expected_process": "It boils."}, "", "cheap")
    cheap.active["state"].results[IDS[0]].prediction = "own"
    main(["agreement", str(save(both, tmp_path)), "--raters", "gemini__dear", "gemini__cheap"])
    assert "different predictions on 1 video" in capsys.readouterr().out


def test_votes_in_doubt_and_screening_estimates_get_no_yes():
    cheap = judged("cheap")
    cheap.active["state"].results[IDS[0]].warning = "The bill is too small for the video."
    assert "too small for the video" in text_of(figures := compared(judged("dear"), cheap))
    assert figures["answer"] == "unknown"
    assert compared(judged("dear"), judged("pixels", screening=True))["answer"] == "no"


def test_one_judge_is_compared_with_itself_only_under_other_settings_or_on_a_whole_run():
    assert compared(judged("one"), judged("one", fps=0.5))["answer"] == "yes"
    assert compared(judged("one"), judged("one"))["answer"] == "same_judge"
    other_model = simulated_run("other", IDS, criteria=["state"], settings=judge_settings("one"))
    other_model.tasks[IDS[0]] = judged("one").tasks[IDS[0]]
    assert judge_comparisons([JudgedRun(run.folder, run, run) for run in (judged("one"), other_model)]) == []


def test_a_users_criterion_is_compared_where_both_runs_mean_the_same_by_it():
    dear = add_criterion(judged("dear"), "blurred", good=False)
    figures = compared(dear, add_criterion(judged("cheap"), "blurred", failing=HALF, good=False))
    assert "moves Blurred by -50.0" in figures["sentence"]
    figures = compared(dear, add_criterion(judged("cheap"), "blurred", question="Is it sharp?"))
    assert [row["metric"] for row in figures["bias"]] == ["state_progress"]
    assert "their questions differ: blurred" in text_of(figures)


@pytest.mark.parametrize(
    ("usage", "latest", "per_video", "words"),
    [
        (Usage(calls=200, cost_usd=None), None, None, "the price is unknown"),
        (Usage(), None, None, "stored votes made it free"),
        (Usage(calls=200, failed_calls=1, cost_usd=1), None, 0.01, "stored votes made part of it free"),
        (Usage(calls=200, cost_usd=1), Usage(), 0.01, "the folder's total over several commands"),
    ],
)
def test_a_cost_that_is_not_the_judges_price_says_why(usage, latest, per_video, words):
    figures = compared(judged("dear"), replace(judged("cheap"), usage=usage, latest_usage=latest or usage))
    cost = figures["judges"][1]["cost"]
    assert (cost["usd_per_video"], len(cost["caveats"])) == (per_video, 1)
    assert words in text_of(figures)
    assert "cost" not in figures["sentence"]


def test_two_judges_in_one_folder_share_its_cost_and_a_level_changes_no_cost(tmp_path, capsys):
    both = replace(judged("dear"), by_judge=True, name="both")
    both.judgings += judged("cheap").judgings
    assert main(["agreement", str(save(both, tmp_path))]) == 0
    output = " ".join(capsys.readouterr().out.split())
    assert output.startswith("Yes, as far as both judged: on the same 100 videos, gemini__cheap is within")
    assert "B $1.00 1,000 100 unknown unknown" in output
    assert "total over several judges" in output
    folders = [str(save(judged(model), tmp_path)) for model in ("dear", "cheap")]
    main(["agreement", *folders, "--level=1", f"--json={tmp_path / 'out.json'}"])
    [figures] = json.loads((tmp_path / "out.json").read_text())["judge_comparisons"]
    assert (figures["videos"], figures["judges"][0]["cost"]["usd_per_video"]) == (50, 0.01)


def test_the_references_verdicts_are_compared_at_an_unknown_cost():
    old = replace(judged("old"), usage=Usage(), latest_usage=Usage())
    old.active["state"].settings = None
    for result in old.active["state"].results.values():
        result.imported = True
    figures = compared(old, predicted(judged("new"), "It melts."))
    assert figures["judges"][0]["cost"]["caveats"] == ["imported"]
    assert "A unknown unknown 100 unknown unknown" in text_of(figures)
    assert "Their predictions cannot be compared or adopted." in text_of(figures)
    assert any(note.startswith(caution_text(ImportedVerdicts("old", 100))) for note in figures["notes"])


def test_judges_of_different_videos_are_not_compared_and_it_is_said(tmp_path, capsys):
    runs = [simulated_run(model, ["ice"], settings=judge_settings(model)) for model in ("dear", "cheap")]
    main(["agreement", *(str(save(run, tmp_path)) for run in runs)])
    assert capsys.readouterr().out.startswith("These judges cannot be compared")


@pytest.mark.parametrize("names", [("dear", "cheap one"), ("both", "both")])
def test_the_printed_commands_mend_the_predictions_and_pay_only_for_the_second_judges_state(project, names):
    def respond(call):
        reply = reply_text(call, good_verdict(call))
        return reply.replace("of expected process", f"of what {call.model} expects")

    def figures():
        assert main(["agreement", *(f"runs/{name}" for name in names), "--json=out.json"]) == 0
        return json.loads(Path("out.json").read_text())["judge_comparisons"][0]

    project.server.respond = respond
    options = {"protocol": "physics", "criteria": "physics,state", "ensemble_size": 1, "fps": 2}
    for model, name in zip(("dear", "cheap"), names, strict=True):
        evaluate("outputs/run", judge=f"gemini:{model}", run_name=name, **options)
    before, paid = figures(), len(project.server.calls)
    assert before["predictions"]["different"] == 3
    for command in before["predictions"]["commands"]:
        program, outputs, *arguments = shlex.split(command)
        assert (program, project.judge(*arguments, outputs=outputs.partition("=")[2]).ret) == ("pytest", 0)
    assert [(call.model, call.question) for call in project.server.calls[paid:]] == [
        ("cheap", "state_evol")
    ] * 3
    after = figures()
    assert (after["predictions"]["compared"], after["predictions"]["different"]) == (3, 0)
    assert (after["agreement"], after["judges"][1]["judge"]) == (before["agreement"], "gemini__cheap")


@pytest.mark.parametrize(("fps", "options"), [(1, []), (4, ["--stevo-fps=4"])])
def test_the_printed_command_leaves_out_a_default_rate_so_that_it_can_still_be_raised(fps, options):
    dear, cheap = predicted(judged("dear"), "It melts."), predicted(judged("cheap", fps=fps), "It burns.")
    [command] = compared(dear, cheap)["predictions"]["commands"]
    assert [word for word in shlex.split(command) if word.startswith("--stevo-fps")] == options


def test_a_yes_is_about_every_metric_only_under_one_protocol():
    runs = [judged(name, criteria=None) for name in ("dear", "cheap")]
    for run in runs:
        for question in run.protocol.questions:
            answer(run, question, HALF, good=False)
    assert "on every metric" in compared(*runs)["sentence"]
    runs[1].protocol_name = "physics"
    sentence = compared(*runs)["sentence"]
    assert (sentence.startswith("Yes, as far as both judged"), "Task success" in sentence) == (True, False)
