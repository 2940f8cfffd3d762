from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.runs.result import Result
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.voting.ensemble import Tally
from stevo_plugin.web.report.funnel import funnel_of
from stevo_plugin.web.report.videos import videos_of
from tests.support.simulated_runs import lose_video, simulated_run
from tests.web.report.runs import cast

QUESTIONS = PROTOCOLS["paper"].questions


def funnel_for(run):
    return funnel_of(AnswerTable([run]))


def test_a_task_is_lost_at_the_first_stage_that_it_fails():
    run = simulated_run("model", ["unhidden", "stalled", "jumpy", "good"], failing=["unhidden", "stalled"])
    cast(run, "unhidden", "occlusion_done", False, False)
    cast(run, "stalled", "artifact", False, False)
    cast(run, "jumpy", "coherence", False, False)
    assert funnel_for(run).exits() == {
        "unhidden": "observation_control",
        "stalled": "state_progress",
        "jumpy": "coherence",
        "good": "passed",
    }


def test_errors_abstentions_and_missing_videos_are_neither_failures_nor_passes():
    run = simulated_run("model", ["error", "abstained", "missing", "not_judged", "good"])
    state = run.active["state"].results
    state["error"], state["abstained"] = (
        Result(CRITERIA["state"], error="blocked"),
        Result(CRITERIA["state"], {"state_evol": None}),
    )
    del state["not_judged"]
    lose_video(run, "missing")
    funnel = funnel_for(run)
    assert [stage.lost for stage in funnel.stages] == [[]] * 5
    assert (funnel.missing, funnel.survivors) == (["missing"], ["good"])
    for video in videos_of(AnswerTable([run]))[:-1]:
        assert video.metric_status("task_success") == video.id


def test_a_stage_that_was_never_judged_stops_nobody():
    funnel = funnel_for(simulated_run("model", ["bad", "good"], failing=["bad"], criteria=["state"]))
    assert [stage.metric for stage in funnel.judged] == ["state_progress"]
    assert funnel.exits() == {"bad": "state_progress", "good": "passed"}


def test_passes_that_needed_no_vote_do_not_make_a_stage_of_a_question_that_the_judge_abstains_on():
    run = simulated_run("model", ["untriggered", "triggered"], failing=["triggered"])
    control = run.active["control"].results
    control["untriggered"].tallies["trigger_applied"] = Tally(0, 0, 0)
    control["triggered"].verdicts["trigger_applied"] = None
    assert funnel_for(run).exits() == {"untriggered": "passed", "triggered": "state_progress"}


def test_nothing_passes_a_run_without_verdicts():
    run = simulated_run("model", ["ice"])
    run.judgings.clear()
    assert funnel_for(run).exits() == {"ice": "undecided"}


def test_the_physics_protocol_has_no_coherence_stage():
    funnel = funnel_for(simulated_run("model", ["ice"], protocol="physics"))
    assert [stage.question.name for stage in funnel.stages][-2:] == ["state_evol", "physical_inaccuracy"]


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(*[st.sampled_from([True, True, False, None])] * len(QUESTIONS)), max_size=8))
def test_the_funnel_counts_every_task_once_and_ends_in_strict_success(answers):
    run = simulated_run("model", ["good", *map(str, range(len(answers)))])
    for task_id, verdicts in enumerate(answers):
        for question, verdict in zip(QUESTIONS, verdicts, strict=True):
            run.active[run.criterion_of(question)].results[str(task_id)].verdicts[question] = verdict
    funnel = funnel_for(run)
    left = [task_id for stage in funnel.stages for task_id in (*stage.lost, *stage.undecided)]
    assert Counter([*left, *funnel.survivors]) == Counter(list(run.tasks))
    strict = AnswerTable([run]).seeds[0].values("strict_success")
    assert funnel.survivors == [task_id for task_id, met in strict.items() if met]


def test_a_criterion_on_which_the_judge_always_failed_lets_no_task_pass():
    run = simulated_run("model", ["ice", "jug"])
    run.active["state"].results = {task_id: Result(CRITERIA["state"], error="quota") for task_id in run.tasks}
    assert funnel_for(run).exits() == {"ice": "undecided", "jug": "undecided"}
