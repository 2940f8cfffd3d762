"""A session through the engine: what it refuses, records and says."""

import _thread
import asyncio
import json
import shutil
import signal
from functools import partial

import pytest

from stevo_plugin.api import SetupError
from stevo_plugin.errors import ExitCode
from stevo_plugin.evaluation import evaluator
from stevo_plugin.evaluation.job import load_job
from stevo_plugin.evaluation.messages import Plan
from stevo_plugin.evaluation.recorder import RunRecorder
from stevo_plugin.evaluation.settings import read_settings
from stevo_plugin.judges import JudgeError, Tokens, UnusableReply
from stevo_plugin.judges.interface import DailyQuota
from stevo_plugin.runs.result import Result
from stevo_plugin.voting.media_cache import MediaCache
from tests.support.project import TASKS
from tests.support.samples import write_outputs, write_video
from tests.support.simulated_runs import judge_settings
from tests.support.workspace import good_answer

SCENES = {f"scene{number}": {"level": 1 + number % 3} for number in range(9)}


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"criteria": "physics"}, "protocol=physics"),
        ({"ensemble_size": 0}, "ensemble_size=0"),
        ({"budget": float("nan")}, "budget=nan"),
        ({"shard": "0/2"}, "shard=0/2"),
        ({"sample": 0}, "sample=0"),
        ({"run_name": "../up"}, "plain folder name"),
        ({"judge": ["screen", "gemini:m"]}, "cannot sit on a panel"),
        ({"overwrite": True, "offline": True}, "Choose one"),
        ({"overwrite": "no"}, "True or False"),
        ({"outputs": "outputs/absent"}, "is not a folder"),
        ({"rubrics": "outputs"}, "holds no rubric"),
        ({"tasks": ["benchmark/tasks", "mine"]}, "takes one value"),
        ({"min": {"coherence": None}}, "no value"),
        ({"baseline": []}, "no value"),
        ({"shard": (1, 2), "min": {"coherence": 0.1}}, "leaves tasks out"),
    ],
)
def test_wrong_use_is_refused_before_any_call(workspace, options, phrase):
    with pytest.raises(SetupError) as refusal:
        workspace.evaluate(**options)
    assert phrase in str(refusal.value)
    assert (workspace.calls, workspace.run_folder.exists()) == ([], False)


def test_reports_have_the_reference_keys_in_its_order(workspace):
    workspace.evaluate(pattern="jug*")
    start = "task_id provider model wm_video"
    expected = {
        "control_report": """video_WM_prompt camera_WM_prompt requested_occlusion requested_trigger
            ensemble_size ensemble_mode occlusion_done trigger_applied notes occlusion_prompt
            occlusion_raw_text trigger_prompt trigger_raw_text votes_occlusion_done occlusion_responses
            votes_trigger_applied trigger_responses""",
        "artifact_report": """requested_occlusion init2final_edit_prompt ensemble_size ensemble_mode
            intended_state_evolution artifact notes prompt raw_text votes_artifact responses""",
        "coherence_report": """requested_occlusion ensemble_size ensemble_mode main_subject coherence notes
            prompt raw_text votes_coherent responses""",
        "se_report": """action_prompt camera_controlled ensemble_size ensemble_mode expected_process_concise
            expected_process_full state_evol notes predict_prompt verify_prompt raw_text votes_state_evol
            responses""",
    }
    for name, keys in expected.items():
        wanted = f"{start} {keys}".split()
        assert list(workspace.report("jug_lightoff", name))[: len(wanted)] == wanted
    control = workspace.report("jug_lightoff", "control_report")
    assert control["wm_video"] == "outputs/run/jug_lightoff.mp4"
    assert control["requested_occlusion"] == "the lights go off"
    assert control["tallies"]["trigger_applied"] == {"yes": 2, "cast": 2, "planned": 3}
    assert (workspace.run_folder / "per_task/jug_lightoff/final_frame.png").is_file()


def test_a_damaged_initial_frame_costs_only_the_state_item(workspace):
    (workspace.tasks / "jug_lightoff/jug_lightoff_init_frame.png").write_bytes(b"not a picture")
    errors = workspace.evaluate(pattern="jug*").summary["coverage"]["errors"]
    assert [error["criterion"] for error in errors] == ["state"]
    assert set(workspace.questions) == {"occlusion_done", "trigger_applied", "artifact", "coherence"}


def test_a_video_that_changes_while_it_is_judged_gets_no_verdict(workspace):
    def replace_the_video(asked):
        shutil.copyfile(workspace.outputs / "ice_curtain.mp4", workspace.outputs / "jug_lightoff.mp4")
        return good_answer(asked)

    workspace.judge.respond = replace_the_video
    assert workspace.evaluate(criteria="coherence", pattern="jug*").exit_code == 10
    assert ("coherence" in workspace.entry("jug_lightoff"), workspace.stored_votes()) == (False, [])


def test_mean_pass_rate_is_over_the_questions_that_were_asked(workspace):
    workspace.answer(ice_curtain={"state_evol": False}, jug_lightoff={"state_evol": False, "artifact": True})
    mean = workspace.evaluate().summary["metrics"]["mean_pass_rate"]
    # The two ice tasks request no trigger, so they are asked four questions.
    assert (mean["rate"], mean["judged"]) == (pytest.approx((1 + 3 / 4 + 3 / 5) / 3), 3)
    assert mean["ci95"][0] < mean["rate"] < mean["ci95"][1]


def test_one_video_under_every_id_is_noticed_everywhere(workspace, stevo):
    for task_id in ("ice_curtain", "jug_lightoff"):
        shutil.copyfile(workspace.outputs / "ice_cardboard.mp4", workspace.outputs / f"{task_id}.mp4")
    plain, gated = (
        workspace.evaluate(criteria="coherence"),
        workspace.evaluate(criteria="coherence", min={"coherence": 0.5}),
    )
    texts = (
        plain.text,
        plain.summary["notices"],
        gated.summary["gate"]["warnings"],
        stevo("check", "outputs/run"),
    )
    assert all("3 tasks share 1 video" in str(text) for text in texts)


def test_a_task_that_passes_by_rule_is_named_unless_it_is_a_visible_one(workspace, stevo):
    still = {"prompt": "The cat sleeps."}
    hidden = {"prompt": "A truck drives past and hides the cat, then moves on."}
    workspace.use_tasks({"nap": still, "nap_00": still, "cat": hidden})
    summary = workspace.evaluate(criteria="control", min={"observation_control": 0.5}).summary
    assert any("A truck" in call.prompt for call in workspace.calls if call.question == "occlusion_done")
    for text in (summary["notices"], summary["gate"]["warnings"], stevo("check", "outputs/run")):
        assert "on 1 task whose prompt asks for no hiding: nap." in str(text)


def test_shards_of_two_models_do_not_merge(workspace, stevo):
    workspace.evaluate(criteria="coherence", shard="1/2", run_name="one")
    write_outputs(workspace.outputs, TASKS, seed="next checkpoint")
    workspace.evaluate(criteria="coherence", shard="2/2", run_name="two")
    code, _, error = stevo("merge", "runs/one", "runs/two", "--out", "runs/merged")
    assert (code, "held other files" in error) == (4, True)
    workspace.evaluate(criteria="coherence", shard="1/2", run_name="one")
    assert stevo("merge", "runs/one", "runs/two", "--out", "runs/merged")[0] == 0


def lose_entries(summary):
    del summary["tasks"][1:]


def lose_them_everywhere(summary):
    del summary["tasks"][1:]
    summary["protocol"]["tasks"] = dict([next(iter(summary["protocol"]["tasks"].items()))])
    for judging in summary["judgings"]:
        judging["items"] = dict([next(iter(judging["items"].items()))])


@pytest.mark.parametrize(
    "spoil",
    [
        lose_entries,
        lose_them_everywhere,
        lambda summary: summary["predictions"].update(dict.fromkeys(summary["predictions"], "It melts.")),
        lambda summary: next(iter(summary["predictions"].values())).update(answer={}),
        lambda summary: summary["judgings"][0]["settings"].pop("judges"),
        lambda summary: summary["judgings"][0].update(criterion="nothing"),
        lambda summary: summary["usage"].update(calls="many"),
    ],
)
def test_a_damaged_summary_is_refused_as_a_run_and_as_a_baseline(workspace, stevo, spoil):
    spoil(summary := workspace.evaluate(criteria="state").summary)
    (workspace.path / "damaged.json").write_text(json.dumps(summary))
    code, _, error = stevo("summarize", "damaged.json", "--min=state_progress=0.9")
    assert (code, "damaged.json is damaged" in error) == (4, True)
    with pytest.raises(SetupError, match="is damaged"):
        workspace.evaluate(run_name="next", criteria="state", baseline="damaged.json")


def test_a_sample_is_whole_though_the_run_is_not_and_a_larger_one_reuses_its_votes(workspace):
    workspace.use_tasks(SCENES)
    small = workspace.evaluate(sample=4, criteria="control,artifact,coherence,state")
    assert (small.exit_code, small.summary["complete"], small.summary["sample"]["complete"]) == (
        0,
        False,
        True,
    )
    assert small.summary["metrics"]["task_success"]["judged"] == small.summary["sample"]["size"] == 4
    workspace.evaluate(sample=6)
    assert workspace.questions.count("coherence") == 2
    again = workspace.evaluate(sample=4).summary
    assert [each["task_success"]["judged"] for each in (again["metrics"], again["sample"]["metrics"])] == [
        6,
        4,
    ]


def test_a_sample_of_a_finished_run_does_not_shrink_its_gate(workspace, stevo):
    [sampled] = workspace.evaluate(criteria="state", sample=1, run_name="first").summary["sample"]["tasks"]
    workspace.answer(**{task_id: {"state_evol": False} for task_id in TASKS if task_id != sampled})
    workspace.evaluate()
    assert workspace.evaluate(sample=1, min={"state_progress": 0.9}).exit_code == 0
    assert stevo("summarize", "runs/output_map", "--min=state_progress=0.9")[0] == 1


def test_the_estimate_gives_days_and_the_size_of_stored_votes(workspace):
    workspace.judge.daily_calls = 10
    first = workspace.evaluate(estimate=True).text
    assert all(phrase in first for phrase in ("takes 3 to 5 days", "tier=batch", "assumes 1,000"))
    workspace.judge.tokens = Tokens(input=1000, output=3000)
    workspace.evaluate(pattern="ice*")
    second = workspace.evaluate(estimate=True, criteria="artifact").text
    assert "3,000 output and thinking tokens a call, the mean of 15 stored votes" in second
    assert "days" not in second


def test_a_daily_quota_says_how_long_the_rest_would_take(workspace):
    workspace.judge.respond = lambda asked: DailyQuota("The day's quota is spent.", daily_calls=5)
    assert "At 5 calls a day, the 12 items left would take 5 to 10 days." in workspace.evaluate().text


@pytest.mark.parametrize(("concurrency", "fault"), [(8, UnusableReply), (32, UnusableReply), (8, JudgeError)])
def test_when_no_call_gives_anything_usable_the_run_stops_early(workspace, concurrency, fault):
    workspace.use_tasks(SCENES)
    judge, ask = workspace.judge, workspace.judge.ask

    async def ask_once_three_videos_are_ready(request):
        """A real call outlasts a video's check. With fewer videos, the fault could be theirs alone."""
        while judge.most_held < 3:
            await asyncio.sleep(0.001)
        return await ask(request)

    judge.ask, judge.respond = ask_once_three_videos_are_ready, lambda asked: fault("It ran out of tokens.")
    result = workspace.evaluate(concurrency=concurrency)
    assert (result.exit_code, "Stopped early" in result.text, "out of tokens" in result.text) == (
        10,
        True,
        True,
    )
    assert len(workspace.calls) <= 2 * concurrency


def test_a_ctrl_c_that_does_not_wake_the_waiting_thread_still_stops_the_run(workspace, monkeypatch, request):
    request.addfinalizer(partial(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT)))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(evaluator, "_GRACE_SECONDS", 0)
    ask = workspace.judge.ask

    async def interrupt_and_stall(request):
        await asyncio.sleep(0.1)
        _thread.interrupt_main()
        await asyncio.sleep(30)
        return await ask(request)

    workspace.judge.ask = interrupt_and_stall
    with pytest.raises(KeyboardInterrupt):
        workspace.evaluate(concurrency=1, criteria="coherence", pattern="jug*", ensemble_size=1)
    assert workspace.calls == []


def test_a_file_of_one_picture_and_a_stray_task_key_reach_the_summary_and_the_gate(workspace):
    write_video(workspace.outputs / "ice_curtain.mp4", frames=1)
    [task_file] = workspace.path.rglob("jug_lightoff.yaml")
    task_file.write_text(task_file.read_text() + "Hiding: pan\n")
    result = workspace.evaluate(criteria="coherence", min={"coherence": 0.5})
    for said in (result.summary["notices"], result.summary["gate"]["warnings"]):
        assert "frozen videos: ice_curtain." in " ".join(said)
        assert "`hiding` is ignored in the task files of jug_lightoff." in " ".join(said)


@pytest.fixture
def recorder(workspace):
    job = load_job(read_settings({"outputs": "outputs/run", "criteria": "coherence"}))
    recorder = RunRecorder(job, MediaCache(job.settings.store), None)
    recorder.review(Plan({key: job.item_id(key) for key in job.item_keys()}, {"coherence": judge_settings()}))
    return recorder


def test_the_recorder_writes_nothing_until_it_opens_and_takes_one_plan(recorder, workspace):
    with pytest.raises(SetupError, match="different items"):
        recorder.review(Plan({}, {}))
    assert not workspace.run_folder.exists()
    recorder.open()
    assert not workspace.summary()["complete"]


@pytest.mark.parametrize(
    ("last", "exit_code", "judged"),
    [
        ("passed", 0, 3),
        ("failed", 1, 3),
        ("silent", 10, 2),
        ("lost", 10, 2),
        ("pending", 10, 2),
        ("torn", 10, 2),
    ],
)
def test_the_recorder_counts_only_what_was_reported_whole(recorder, workspace, last, exit_code, judged):
    recorder.open()
    criterion = recorder.job.settings.criterion("coherence")
    *others, key = recorder.plan.items
    for other in others:
        recorder.enter(other, Result(criterion, {"coherence": True}))
    recorder.reported.update(others if last in ("silent", "lost") else recorder.plan.items)
    if last == "lost":
        recorder.enter_lost(key)
    elif last != "silent":
        verdicts = {} if last == "pending" else {"coherence": last != "failed"}
        recorder.enter(key, Result(criterion, verdicts, pending=last == "pending"))
    if last == "torn":
        recorder.enter_error(key, "A fixture failed in its teardown.")
    assert recorder.close({}).exit_code(allow_failures=False) == ExitCode(exit_code)
    assert workspace.summary()["metrics"]["coherence"]["judged"] == judged
