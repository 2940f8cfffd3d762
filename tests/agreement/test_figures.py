import json

from stevo_plugin.agreement.figures import across_runs, figures_of, run_agreement
from stevo_plugin.agreement.findings import AgreedByRule, OutdatedLabels
from stevo_plugin.agreement.raters import RunRaters
from stevo_plugin.reporting.agreement import run_json
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.runs.layout import report_path
from stevo_plugin.storage import write_json
from stevo_plugin.voting.ensemble import Tally
from tests.support.simulated_runs import judge_settings, save, simulated_run
from tests.web.review.support import annotate

IDS = ["a", "b", "c", "d"]


def labelled(name, *, failing, **people):
    """Each person's string holds the tasks whose state they pass."""
    run = simulated_run(name, IDS, failing=failing)
    for person, passed in people.items():
        for task_id in IDS:
            annotate(run, task_id, person, state_evol=task_id in passed)
    return run


def cells(rows):
    [row] = [row for row in rows if row["field"] == "state_evol"]
    return tuple(row["confusion"].values())


def test_a_run_without_labels_has_no_figures():
    assert run_agreement(simulated_run("run", IDS)) is None


def test_the_judge_meets_the_majority_and_people_meet_each_other():
    figures = run_agreement(labelled("run", failing="d", ana="ab", ben="a", cat="ad"))
    assert cells(figures["judge_vs_people"]) == (1, 2, 0, 1)
    assert [(*row["raters"], row["accuracy"]) for row in figures["people_vs_people"]] == [
        ("ana", "ben", 0.75),
        ("ana", "cat", 0.5),
        ("ben", "cat", 0.75),
    ]
    assert json.loads(json.dumps(run_json(figures), allow_nan=False)) == run_json(figures)


def test_split_queue_labels_have_their_own_table_and_outdated_ones_none():
    run = labelled("run", failing="", ana="abcd")
    annotate(run, "c", "ana", queue="split", state_evol=False)
    run.tasks["d"].video_sha256 = "new"
    figures = run_agreement(run)
    assert (cells(figures["judge_vs_people"]), cells(figures["split_queue"])) == ((2, 0, 0, 0), (0, 1, 0, 0))
    assert figures["labels"] == {"random": 2, "split": 1, "unknown": 0, "outdated": 1}
    assert OutdatedLabels(1) in figures["findings"]


def test_a_judges_error_is_no_disagreement():
    run = labelled("run", failing="", ana="abcd")
    run.active["state"].results["a"].verdicts.clear()
    assert cells(run_agreement(run)["judge_vs_people"]) == (3, 0, 0, 0)


def test_answers_given_by_rule_are_pointed_out():
    run = simulated_run("run", IDS)
    run.active["control"].results["a"].tallies["trigger_applied"] = Tally(0, 0, 0)
    annotate(run, "a", "ana", trigger_applied=True, occlusion_done=True)
    annotate(run, "b", "ana", trigger_applied=False)
    annotate(run, "c", "ana", trigger_applied=True)
    assert run_agreement(run)["findings"][-1] == AgreedByRule("run", "trigger_applied", 1, 2, others_agreed=1)


def test_a_screening_run_says_so():
    run = simulated_run("run", IDS, settings=judge_settings(screening=True))
    assert run_json(figures_of(RunRaters(run)))["notice"] == SCREENING_NOTICE


def test_judges_in_one_folder_meet_each_other_and_people():
    run = labelled("run", failing="a", ana="abcd")
    run.by_judge = True
    run.judgings += simulated_run("run", IDS, failing="ab", settings=judge_settings("judge-2")).judgings
    figures = run_agreement(run)
    assert cells(figures["judge_vs_judge"]) == (2, 1, 0, 1)
    assert [(row["raters"][0], row["accuracy"]) for row in figures["judge_vs_people"]] == [
        ("gemini__judge-2", 0.5),
        ("gemini__judge-1", 0.75),
    ]


def panel_run(tmp_path, **votes):
    settings = judge_settings()
    settings["judges"] += judge_settings("judge-2")["judges"]
    run = simulated_run("run", ["a"], settings=settings)
    save(run, tmp_path)
    responses = [{"judge": judge, "state_evol": vote} for judge in votes for vote in votes[judge]]
    write_json(report_path(run, run.active["state"], "a"), {"responses": responses})
    return run


def test_a_panels_members_meet_each_other_on_the_chosen_tasks(tmp_path):
    run = panel_run(tmp_path, one=[True, True, False], two=[True, False, False])
    assert cells(figures_of(RunRaters(run))["judge_vs_judge"]) == (0, 1, 0, 0)
    run.tasks.clear()
    assert figures_of(RunRaters(run))["judge_vs_judge"] == []


def test_a_member_whom_early_stopping_cut_short_has_no_verdict(tmp_path):
    run = panel_run(tmp_path, one=[True, True, True], two=[True, False])
    assert figures_of(RunRaters(run))["judge_vs_judge"] == []


def test_ranking_scores_the_same_outcome_1_one_tie_a_half_and_the_opposite_0():
    # The judge prefers the first run on a, b and c. People: the first on a, neither on b, the second on c.
    first = labelled("first", failing="", ana="abd", ben="abd")
    second = labelled("second", failing="abc", ana="bcd", ben="bc")
    [row] = across_runs([RunRaters(first), RunRaters(second)])["ranking"]
    assert row["judge_vs_people"] == {"agreement": (1 + 0.5 + 0) / 3, "comparisons": 3}
    assert row["people_vs_people"] == {"agreement": (1 + 1 + 1 + 0.5) / 4, "comparisons": 4}


def test_runs_of_the_same_videos_compare_judges_and_rank_nothing():
    first, second = labelled("run", failing="a", ana="ab"), labelled("run", failing="b", ana="ab")
    second.name = "again"
    figures = across_runs([RunRaters(first), RunRaters(second)])
    assert cells(figures["judge_vs_judge"]) == (2, 1, 1, 0)
    assert figures["ranking"] == []


def test_one_runs_labels_meet_the_judge_of_another_run_on_the_videos_that_they_share():
    first = labelled("run", failing="", ana="ab")
    second = simulated_run("run", IDS, failing="bc", settings=judge_settings("judge-2"))
    second.name, second.tasks["d"].video_sha256 = "again", "another video"
    rows = across_runs([RunRaters(first), RunRaters(second)])["judge_vs_people"]
    assert rows[0]["raters"] == ["gemini__judge-2 in again", "human_aggregate in run"]
    assert cells(rows) == (1, 0, 1, 1)


def test_a_scene_stays_one_cluster_when_runs_are_pooled():
    runs = [RunRaters(labelled(name, failing="", ana="abcd")) for name in ("one", "two")]
    [pooled], [alone] = across_runs(runs)["judge_vs_people"], figures_of(runs[0])["judge_vs_people"]
    assert (pooled["tasks"], pooled["ci95"]["accuracy"]) == (8, alone["ci95"]["accuracy"])


def test_a_task_that_has_left_the_tasks_folder_is_in_no_corrected_score():
    run = labelled("run", failing="d", ana="abc")
    run.tasks["d"].digest = None
    entry = run_agreement(run)["corrected"]["state_progress"]
    assert (entry["tasks"], entry["judge_rate"], entry["rate"]) == (3, 1, 1)
