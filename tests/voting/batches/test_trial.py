"""A service that differs from our belief is found out by a small job, and what is learnt is kept."""

import json
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest

from stevo_plugin.judges import DEFAULT_JUDGE, JudgeSettings, make_judge
from stevo_plugin.judges.batches import is_record_of, judge_record
from stevo_plugin.voting import batch_trial, deliberation
from stevo_plugin.voting.batch_notes import Asking
from tests.support.checkouts import PROCESS, reply_to, write_checkout
from tests.support.judge_server import Fault, good_verdict
from tests.support.judge_services import gemini
from tests.support.samples import write_outputs
from tests.voting.batches.conftest import ONE_REQUEST

EVERY_WAY = ("responseJsonSchema", "responseSchema", "no schema")


@pytest.fixture
def many(project):
    """Enough tasks for a first round of more than 100 requests."""
    project.use_tasks({f"scene{n}_curtain": {"level": 1, "trigger": f"Hand {n} pushes."} for n in range(14)})
    return sorted(task.name for task in project.tasks.iterdir())


def sizes(batches):
    return [len(job.keys) for job in batches.jobs]


def ways(batches):
    configs = (job.lines[0]["request"]["generationConfig"] for job in batches.jobs)
    return ["responseSchema" if "responseSchema" in config else "no schema" for config in configs]


def another_model(project, tasks):
    write_outputs(project.path / "outputs/next", tasks, map_name="next.json", seed=1)
    return "outputs/next"


def test_a_judge_knows_its_own_jobs_by_their_stored_record():
    judge = make_judge(DEFAULT_JUDGE, JudgeSettings(tier="batch", fps=2, timeout=5))
    older = {"name": DEFAULT_JUDGE, "settings": {"fps": 2.0, "thinking": None, "tier": "batch"}}
    assert is_record_of(json.loads(json.dumps(judge_record(judge))), judge)
    assert is_record_of(older, judge)
    assert not is_record_of(older, make_judge(DEFAULT_JUDGE, JudgeSettings(tier="batch")))


@pytest.mark.parametrize(("stage", "size"), [("trial", 100), ("retrial", 24)])
def test_a_trial_after_a_failure_is_smaller_than_the_first(stage, size):
    ballots = [SimpleNamespace(index=0, key=number, purpose="prediction") for number in range(200)]
    assert len(batch_trial.trial_ballots(ballots, Asking(stage, True, []))) == size


def test_the_rest_waits_for_the_trial_and_a_later_run_needs_none(project, batches, run, many):
    project.server.gemini.garbles = ("responseJsonSchema",)
    batches.hold()
    for options in ({}, {"shard": "2/2", "run_name": "shard"}):
        assert run(wait=0, **options).exit_code == 10
    assert len(batches.jobs) == 1
    batches.release()
    assert run().exit_code == 0
    votes = dict.fromkeys(("occlusion_done", "trigger_applied", "artifact", "coherence"), 3)
    trial = Counter(call.question for call in batches.calls[: sizes(batches)[0]])
    assert trial == votes | {"expected_process": len(many) - 1}
    assert (len(batches.jobs), len(batches.keys)) == (2, len(set(batches.keys)))
    assert all(list(call.schema["properties"])[-1] == call.question for call in batches.calls)

    run(another_model(project, many), wait=0)
    assert sizes(batches)[2] > 100


def test_three_commands_against_a_service_that_garbles_everything_buy_only_trials(
    project, batches, run, monkeypatch
):
    monkeypatch.setattr(batch_trial, "_FIRST_TRIAL_SIZE", 16)
    monkeypatch.setattr(batch_trial, "_RETRIAL_SIZE", 13)
    project.server.gemini.garbles, project.server.gemini.sound_replies = EVERY_WAY, 1
    for _ in range(3):
        result = run()
        assert (result.exit_code, result.scalars()) == (10, {})
    assert "garbled" in result.text
    assert ways(batches) == ["responseSchema", "no schema"] * 3
    assert sizes(batches) == [14] + [13] * 5
    assert (len(project.stored_votes()), project.server.live_files) == (0, [])
    assert (run(wait=0).exit_code, len(batches.jobs)) == (10, 6)


@pytest.mark.parametrize("garbling", ["key names", "empty texts", "nulls"])
def test_replies_that_a_schema_garbles_are_asked_for_with_none(project, batches, run, garbling):
    project.server.gemini.garbles, project.server.gemini.garbling = EVERY_WAY[:2], garbling
    result = run(criteria="state")
    assert (result.exit_code, len(project.stored_votes())) == (0, 2 + 6)
    assert ways(batches) == ["responseSchema", "no schema", "no schema"]
    assert not any("under this schema" in call.prompt for call in batches.calls)


def test_a_prediction_from_a_garbled_job_is_not_kept_although_any_text_passes_for_one(project, run):
    write_checkout(project.path / "authors")
    project.server.respond = lambda call: "lorem ipsum"
    assert run(reference="authors").exit_code == 10
    project.server.respond = lambda call: reply_to(call.prompt)
    predictions = run(reference="authors").summary["predictions"].values()
    assert [each["answer"]["expected_process"] for each in predictions] == [PROCESS] * 2


def test_the_way_of_asking_outlasts_the_command_and_the_settings(project, batches, run):
    project.server.gemini.garbles = EVERY_WAY[:2]
    assert [run(criteria="coherence", wait=0).exit_code for _ in range(3)] == [10, 10, 0]
    assert run(criteria="coherence", fps=2, run_name="denser").exit_code == 0
    assert ways(batches) == ["responseSchema", "no schema", "no schema"]


def test_a_service_that_begins_to_garble_one_question_loses_its_proof(project, batches, run):
    run(criteria="coherence")
    project.server.respond = lambda call: "{}" if call.question == "artifact" else good_verdict(call)
    assert run().exit_code == 10
    assert ways(batches) == ["responseSchema", "responseSchema", "no schema"]


@pytest.mark.parametrize("field", ["mediaProcessing", "propertyOrdering"])
def test_an_optional_field_that_is_refused_at_creation_is_dropped_for_good(project, batches, run, field):
    project.server.gemini.unknown_fields = (field,)
    assert run(criteria="coherence", wait=0).exit_code == 10
    assert (len(batches.jobs), len(project.server.uploads)) == (1, 3)
    assert run(criteria="artifact,coherence").exit_code == 0
    assert (batches.refused_jobs, len(batches.keys), project.server.live_files) == (1, 3 + 6, [])


@pytest.mark.parametrize(
    ("field", "options"),
    [("videoMetadata", {"fps": 2}), ("mediaProcessing", {"judge": "gemini:gemini-helium"})],
)
def test_a_field_that_decides_what_the_judge_sees_is_never_dropped(project, batches, run, field, options):
    project.server.gemini.unknown_fields = (field,)
    result = run(**options)
    assert (result.exit_code, field in result.text) == (10, True)
    assert (batches.jobs, project.server.live_files) == ([], [])


def test_a_schema_that_is_refused_without_a_reason_is_left_out(project, batches, run):
    refusal = Fault.raw(400, {"error": {"message": "Request contains an invalid argument."}})
    project.server.respond = lambda call: (
        refusal if "responseSchema" in str(call.body) else good_verdict(call)
    )
    assert run(criteria="state,coherence").exit_code == 0
    assert "STATIC" in str(batches.jobs[-1].lines)


def test_active_uploads_that_are_denied_stop_the_run_after_one_job(project, batches, run):
    project.server.gemini.denies_uploads = True
    result = run(criteria="coherence")
    assert (result.exit_code, len(batches.jobs), "billing" in result.text) == (10, 1, True)
    assert project.server.live_files == []
    project.server.gemini.denies_uploads = False
    assert run(criteria="coherence").exit_code == 0


def test_uploads_that_vanish_from_two_jobs_in_a_row_stop_the_run(project, batches, run):
    batches.ending = lambda job: project.server.expire_files() or "SUCCEEDED"
    assert (run().exit_code, len(batches.jobs)) == (10, 2)


@pytest.mark.parametrize("how", ["ignores fps", "counts no tokens", "fails videos"])
def test_a_trial_that_does_not_prove_the_videos_is_the_only_job(project, batches, run, how):
    fault = {"counts no tokens": Fault.no_usage, "fails videos": Fault.server_error}.get(how, True)
    project.server.gemini.ignores_fps = True
    project.server.respond = lambda call: call.question == "expected_process" or fault
    assert (run(fps=8 if how == "ignores fps" else None).exit_code, len(batches.jobs)) == (10, 1)


def test_trials_that_bring_nothing_do_not_work_through_the_whole_run(batches, run, monkeypatch):
    monkeypatch.setattr(batch_trial, "_FIRST_TRIAL_SIZE", 4)
    batches.ending = lambda job: "EXPIRED"
    assert (run().exit_code, len(batches.jobs)) == (10, 3)


def test_the_budget_follows_the_trials_votes_and_not_its_predictions(project, run, many, monkeypatch):
    def think_about_videos(call):
        monkeypatch.setattr(gemini, "THINKING_TOKENS", 10 if call.question == "expected_process" else 8000)
        return good_verdict(call)

    project.server.respond = think_about_videos
    assert 1.5 < run(budget=3).summary["usage"]["cost_usd"] <= 3


@pytest.mark.parametrize(("cuts", "exit_code"), [(2, 0), (100, 10)])
def test_a_download_that_ends_in_mid_line_is_repeated_and_never_bought_again(
    project, batches, run, cuts, exit_code
):
    project.server.gemini.cut_downloads = cuts
    assert run(attempts=2, **ONE_REQUEST).exit_code == exit_code
    project.server.gemini.cut_downloads = 0
    assert (run(**ONE_REQUEST).exit_code, len(batches.jobs)) == (0, 1)


def test_giving_up_a_cut_download_keeps_its_whole_lines(project, batches, run, stevo):
    project.server.gemini.cut_downloads = 100
    run(criteria="coherence", attempts=1)
    assert (stevo("jobs", "--cancel")[0], len(project.stored_votes())) == (0, 2)


def test_a_rubric_that_lists_no_keys_is_sent_its_schema_in_words(project, batches, run):
    (project.path / "rubrics").mkdir()
    (project.path / "rubrics/coherence.jinja").write_text("Is it one unbroken scene?")
    project.server.gemini.unknown_fields = ("responseSchema",)
    assert run(criteria="coherence", rubrics="rubrics").exit_code == 0
    assert {call.question for call in batches.calls} == {"coherence"}


@pytest.mark.parametrize(("reply", "exit_code"), [("sound", 0), ("prose", 10)])
def test_a_request_with_no_schema_is_sent_as_it_is_and_has_one_way(
    project, batches, run, monkeypatch, reply, exit_code
):
    request = deliberation.Request
    monkeypatch.setattr(deliberation, "Request", lambda **fields: replace(request(**fields), schema={}))
    project.server.respond = lambda call: reply == "sound" or "I cannot say."
    assert (run(criteria="coherence").exit_code, ways(batches)) == (exit_code, ["no schema"])
    assert "responseMimeType" not in json.dumps(batches.jobs[0].lines)
