"""A pass claims no more than its evidence shows."""

from tests.support.simulated_runs import answer, judge_settings, simulated_run, task_ids

IDS = task_ids(38, ("cardboard",))


def test_a_pass_on_all_the_evidence_has_no_reservation(gate):
    result = gate(simulated_run("new", IDS), baselines=[simulated_run("old", IDS)])
    assert (result.exit_code, ";" in result.decision) == (0, False)


def test_a_pass_counts_the_tasks_that_a_metric_left_out(gate):
    candidate = answer(simulated_run("new", IDS), "occlusion_done", IDS[:9], None)
    result = gate(candidate, baselines=[simulated_run("old", IDS)])
    assert (result.exit_code, "9 tasks" in result.decision) == (0, True)


def test_a_pass_against_another_judges_baseline_says_so(gate):
    candidate = simulated_run("new", IDS, settings=judge_settings("judge-2"))
    result = gate(candidate, baselines=[simulated_run("old", IDS)], allow_protocol_change=True)
    assert (result.exit_code, "judged differently" in result.decision) == (0, True)
