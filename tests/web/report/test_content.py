import json

import pytest

from stevo_plugin.cli.main import main
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.digests import file_sha256
from stevo_plugin.recording.labels import save_label
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.labels import RANDOM, Label, read_labels
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import Run
from stevo_plugin.web.report.build import build_report
from stevo_plugin.web.report.question_rows import _vote_row
from tests.support.judge_server import Fault
from tests.support.samples import write_video
from tests.support.simulated_runs import answer, judge_settings, save, simulated_run, task_ids
from tests.web.report.reading import tags_of, text_of, videos_of
from tests.web.report.runs import cast, save_with_reports
from tests.web.review.support import label_file


def test_a_run_that_pytest_judged_is_shown_as_its_summary_has_it(project, capsys):
    project.answer(ice_curtain={"state_evol": False}, jug_lightoff={"artifact": Fault.blocked})
    project.judge("--stevo-min=state_progress=0.9")
    stored = (project.run_folder / "summary.json").read_bytes()
    page = project.run_folder / "report.html"

    assert main(["report", "runs/output_map"]) == 0
    assert page.as_uri() in capsys.readouterr().out
    assert (project.run_folder / "summary.json").read_bytes() == stored
    summary, text = json.loads(stored), text_of(page)
    low, high = summary["metrics"]["state_progress"]["ci95"]
    assert f"66.7% 2/3 95% interval {100 * low:.1f}\N{EN DASH}{high:.1%}" in text_of(page, "scores")
    assert f"Cost ${summary['usage']['cost_usd']:.2f}" in text
    assert f"Gate {summary['gate']['status'].upper()}" in text
    assert summary["gate"]["grounds"] in text
    assert "gemini:gemini-3.1-pro-preview" in text_of(page, "run")
    assert summary["coverage"]["errors"][0]["reason"] in text_of(page, "errors")
    assert "Expected process The stand-in's account of expected process." in text
    assert "Before The stand-in's account of before." in text
    assert "1 of 1 vote passed it, and one pass decides; early stopping skipped 2 more" in text
    assert "Nothing was requested, so no vote was needed" in text
    assert text.count("Initial frame") == len(videos_of(page)) == 3
    assert {"any.error", "physical_plausibility.error"} <= tags_of(page)["jug_lightoff"]
    assert not {"any.failed", "any.passed"} & tags_of(page)["jug_lightoff"]


def test_a_vote_that_finds_an_artifact_is_a_fail(tmp_path):
    run = simulated_run("model", ["ice"])
    cast(run, "ice", "artifact", False, True, False)
    text = text_of(build_report(save_with_reports(run, tmp_path)))
    assert (
        "Physical plausibility Fail Split 1 of 3 votes passed it "
        "Fail simulated:judge Simulated notes 0 on artifact" in text
    )
    assert "Pass simulated:judge Simulated notes 2 on artifact" in text


@pytest.mark.parametrize(
    "stale", [{"video_sha256": "of another video"}, {"state_evol": False}, {"responses": []}]
)
def test_reasons_from_another_judging_are_not_shown(tmp_path, stale):
    folder = save_with_reports(simulated_run("model", ["ice"], criteria=["state"]), tmp_path)
    assert "Simulated notes 0" in text_of(build_report(folder))
    report = folder / "per_task/ice/se_report.json"
    report.write_text(json.dumps(json.loads(report.read_text()) | stale))
    text = text_of(build_report(folder))
    assert "Simulated notes 0" not in text
    assert "no readable report with the reasons" in text


def test_an_id_that_names_no_task_is_listed_with_the_errors(tmp_path):
    run = simulated_run("model", ["ice"])
    run.active["state"].results["icee"] = Result(CRITERIA["state"], error="Unknown task id")
    assert "icee state Unknown task id" in text_of(build_report(save(run, tmp_path)), "errors")


def test_a_screening_run_says_so_above_the_page_and_above_each_task(tmp_path):
    run = simulated_run("screened", ["ice"], settings=judge_settings(screening=True))
    assert text_of(build_report(save(run, tmp_path))).count(SCREENING_NOTICE) == 2
    assert SCREENING_NOTICE not in text_of(build_report(save(simulated_run("judged", ["ice"]), tmp_path)))


@pytest.mark.parametrize(
    ("screening", "reason"),
    [(True, "screening does not answer every question"), (False, "some verdicts are lacking")],
)
def test_a_run_that_is_incomplete_with_every_task_judged_says_why(tmp_path, screening, reason):
    run = simulated_run("model", ["ice"], criteria=["state"], settings=judge_settings(screening=screening))
    assert reason in text_of(build_report(save(run, tmp_path)))


def test_an_abstention_gives_its_own_reason(tmp_path):
    run = simulated_run("model", ["ice"], criteria=["control"])
    run.active["control"].results["ice"] = Result(
        CRITERIA["control"], {"occlusion_done": None, "trigger_applied": None}
    )
    page = build_report(
        save_with_reports(run, tmp_path, lambda *_: "Occlusion: Too dark. Trigger: No hands.")
    )
    assert "Observation control Abstained Too dark. Action control Abstained No hands." in text_of(page)


def test_a_run_with_no_tasks_has_a_report(tmp_path):
    assert "No task has a verdict yet" in text_of(build_report(save(Run(tmp_path, "empty"), tmp_path)))


def test_agreement_and_corrected_scores_appear_once_there_are_labels(tmp_path):
    ids = task_ids(2)
    folder = save(simulated_run("model", ids, failing=ids[:1]), tmp_path)
    assert "Agreement" not in text_of(build_report(folder))
    run = load_run(folder)
    for task in run.tasks.values():
        save_label(run, task, Label("simulated", {"state_evol": task.id in ids[2:]}, queue=RANDOM, seed=0))
    page = build_report(folder)
    agreement = text_of(page, "agreement")
    assert "4 of 4 labelled · judge alone 75.0% 50.0%" in agreement
    assert "Progressed state_evol 4 75.0% 1 0 100.0% 50.0% 75.0% 0.50" in agreement
    assert text_of(page).count("simulated Fail") == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "There is no summary.json"),
        (["model", "--baseline=nowhere"], "There is no summary.json"),
        (["model", "--judge=other"], "It has: gemini__judge-1"),
        (["model", "--tasks=nowhere"], "There is no tasks folder"),
    ],
)
def test_wrong_use_names_the_cause_and_writes_nothing(tmp_path, monkeypatch, capsys, arguments, message):
    folder = save(simulated_run("model", ["ice"]), tmp_path)
    monkeypatch.chdir(tmp_path)
    assert main(["report", *arguments]) == 4
    assert message in capsys.readouterr().err
    assert not (folder / "report.html").exists()


@pytest.mark.parametrize(
    ("reason", "shown"),
    [
        ("/home/ana/My new model/a.mp4: It is empty, and/or cut.", "a.mp4: It is empty, and/or cut."),
        ("No such file: '/home/ana/a.mp4' (see /home/ana/log)", "No such file: 'a.mp4' (see log)"),
        (r"C:\Users\ana\a.mp4 is absent.", "a.mp4 is absent."),
        ("openai:/home/ana/big against openai:/home/ana/small.", "openai:big against openai:small."),
        ("http://localhost:8000/v1/chat said 503.", "http://localhost:8000/v1/chat said 503."),
    ],
)
def test_an_error_names_its_file_and_no_folder_of_this_machine(tmp_path, reason, shown):
    run = simulated_run("model", ["ice", "jug"])
    run.active["state"].results["ice"] = Result(CRITERIA["state"], error=reason)
    run.active["state"].results["jug"].error = reason
    text = text_of(build_report(save(run, tmp_path)))
    assert f"State progress Error {shown} An earlier try gave Pass, which does not count." in text
    assert text.count(shown) >= 4
    assert "/home" not in text
    assert "Users" not in text


def test_a_model_that_is_named_by_its_folder_shows_no_other_folder(tmp_path):
    run = simulated_run("new", ["ice"], settings=judge_settings("/home/ana/judge/"))
    run.generator = {"model": "/home/ana/wan"}
    baseline = simulated_run("old", ["ice"], settings=judge_settings("/home/ana/other"))
    text = text_of(build_report(save(run, tmp_path), baselines=[save(baseline, tmp_path)]))
    assert "judged by gemini:judge · videos by wan" in text
    assert "/home" not in text


def test_a_listed_vote_without_an_answer_is_no_pass():
    assert (
        _vote_row(CRITERIA["artifact"].questions[0], {"raw_text": "I cannot help."}, "judge").status
        == "error"
    )


def test_action_control_says_how_many_passes_needed_no_trigger(tmp_path):
    ids = task_ids(2)
    run = simulated_run("model", ids)
    answer(run, "trigger_applied", ids[:1], "by rule")
    answer(run, "trigger_applied", ids[1:2], False)
    scores = text_of(build_report(save(run, tmp_path)), "scores")
    assert (
        "includes 1 task with nothing requested, and so nothing to fail. Of the other 3, 2 passed." in scores
    )


def test_a_folder_of_several_judges_says_so_until_one_is_chosen(tmp_path):
    run = simulated_run("model", ["ice"])
    run.by_judge = True
    run.judgings += simulated_run("model", ["ice"], settings=judge_settings("judge-2")).judgings
    folder = save(run, tmp_path)
    assert "several judges: gemini__judge-1, gemini__judge-2" in text_of(build_report(folder))
    assert "several judges" not in text_of(build_report(folder, judge="gemini__judge-1"))


def test_a_whole_sample_is_complete_and_lists_only_its_tasks(tmp_path):
    run = simulated_run("model", ["ice", "jug", "fuse"])
    run.sample = ["ice", "jug"]
    with_more = text_of(build_report(save(run, tmp_path)))
    assert "Tasks judged 3 of 3" in with_more
    assert "A fixed sample" not in with_more
    for judging in run.judgings:
        del judging.results["fuse"]
    baseline = save(simulated_run("old", ["ice", "jug", "fuse"], failing=["fuse"]), tmp_path)
    page = build_report(save(run, tmp_path), baselines=[baseline])
    assert "Tasks judged 2 of 2 Complete sample" in text_of(page)
    assert "A fixed sample of 2 of the 3 tasks. The figures are of the sample alone." in text_of(page)
    assert "Baseline 66.7%" not in text_of(page)
    assert list(tags_of(page)) == ["ice", "jug"]


def test_a_pending_item_is_no_verdict_and_stops_its_task_in_the_funnel(tmp_path):
    run = simulated_run("model", ["ice"])
    state = run.active["state"].results
    state["ice"] = Result(CRITERIA["state"], pending=True).keeping_previous(state["ice"])
    page = build_report(save(run, tmp_path))
    assert "Incomplete · 1 pending" in text_of(page)
    assert "State progress Pending It waits for a batch job." in text_of(page)
    assert {"any.pending", "task_success.pending", "stage.undecided"} <= tags_of(page)["ice"]
    assert "any.passed" not in tags_of(page)["ice"]


def test_the_mean_pass_rate_is_a_share_with_no_count_of_passes(tmp_path):
    page = build_report(save(simulated_run("model", ["ice", "jug"], failing=["ice"]), tmp_path))
    assert "and is no score. 90.0% 2 tasks 95% interval" in text_of(page, "scores")
    assert "criterion=mean_pass_rate" not in page.read_text(encoding="utf-8")


def test_notices_and_the_generator_are_shown_without_local_folders(tmp_path):
    run = simulated_run("model", ["ice", "jug"])
    run.tasks["jug"].video_sha256 = run.tasks["ice"].video_sha256
    run.input_notices = ["/home/ana/outputs/map.json names an unknown task."]
    settings = {"fps": 16, "script": "/home/ana/wan.py"}
    run.generator = {
        "model": "wan",
        "settings": settings,
        "checkpoint": "/home/ana/step5/",
        "step": None,
        "seed": 0,
    }
    text = text_of(build_report(save(run, tmp_path)))
    assert "map.json names an unknown task. 2 tasks share 1 video" in text
    assert "Model wan Settings fps 16, script wan.py Checkpoint step5 Seed 0" in text
    assert "/home" not in text


def test_a_malformed_label_is_named_and_stops_neither_judging_nor_the_report(project, capsys):
    project.judge("--stevo-criteria=state")
    run = load_run(project.run_folder)
    save_label(run, run.tasks["ice_curtain"], Label("ben", {"state_evol": False}))
    label_file(run.folder, "ice_curtain").write_text('{"state_evol": "no"}')
    write_video(run.tasks["ice_curtain"].video, seed="another checkpoint")
    project.judge("--stevo-criteria=state")
    run = load_run(project.run_folder)
    assert run.tasks["ice_curtain"].video_sha256 == file_sha256(run.tasks["ice_curtain"].video)
    assert main(["report", "runs/output_map"]) == 0
    named = (
        "A label is left out. In output_map/per_task/ice_curtain/human_ana_report.json, state_evol is 'no'."
    )
    assert named in capsys.readouterr().err
    assert text_of(run.folder / "report.html").count(named) == 1
    label_file(run.folder, "ice_curtain").write_text('{"state_evol": false}')
    assert [label.annotator for label in read_labels(run).outdated["ice_curtain"]] == ["ana", "ben"]
