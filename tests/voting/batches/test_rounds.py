"""A batch run gives what a live one does, from pytest, Python or the command."""

import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from stevo_plugin.api import SetupError, evaluate
from stevo_plugin.evaluation.progress import Progress
from stevo_plugin.judges import DEFAULT_JUDGE, Judge, JudgeSettings, make_judge
from stevo_plugin.voting import Ensemble
from stevo_plugin.voting.governor import Governor, Pace
from stevo_plugin.voting.messages import BatchReport
from tests.support.judge_server import Fault, JudgeServer, good_verdict
from tests.support.project import CALLS
from tests.support.samples import write_outputs
from tests.voting.batches.conftest import TWO_ROUNDS

BATCH = "--stevo-tier=batch"


def split_votes(call):
    """Every question goes to its third vote."""
    return call.repeat == 2 if call.question == "coherence" else call.repeat != 1


def votes_in(store):
    """Two votes that are cast at once can take each other's number."""
    files = [*store.glob("v1/votes/*/*.json"), *store.glob("v1/predictions/*/*.json")]
    return {file.name for file in files}, Counter((file.name[:64], file.read_bytes()) for file in files)


def settings_of(call):
    """All but the schema, which a job names in another field."""
    config = {key: each for key, each in call.body["generationConfig"].items() if "Schema" not in key}
    return json.dumps([config, list(call.schema["properties"])], sort_keys=True).replace("_", "").lower()


def test_three_rounds_give_the_votes_and_verdicts_of_a_live_run_at_half_the_price(
    project, batches, run, monkeypatch
):
    project.server.respond, project.server.daily_calls = split_votes, 0
    settings = {"fps": 2, "resolution": "high", "thinking": "low"}
    batch = run(**settings)
    assert (project.server.calls, project.server.live_files, batches.invalid) == ([], [], [])
    first, second, third = (len(job.keys) for job in batches.jobs)
    asked = [
        Counter(call.question for call in each) for each in (batches.calls[:first], batches.calls[-third:])
    ]
    assert asked == [
        {"expected_process": 2, "occlusion_done": 6, "trigger_applied": 2, "artifact": 6, "coherence": 3},
        {"state_evol": 3, "coherence": 3},
    ]
    assert second == 6 + 3 + 1 + 3 + 3

    with JudgeServer(respond=split_votes) as server:
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url)
        live = evaluate("outputs/run", run_dir="live", **settings)
    assert votes_in(project.path / "runs/.votes") == votes_in(project.path / "live/.votes")
    assert (batch.exit_code, batch.summary["metrics"]) == (live.exit_code, live.summary["metrics"])
    assert set(map(settings_of, batches.calls)) == set(map(settings_of, server.calls))
    ours, theirs = batch.summary["usage"], live.summary["usage"]
    assert (ours["calls"], ours["input_tokens"]) == (theirs["calls"], theirs["input_tokens"])
    assert ours["cost_usd"] == pytest.approx(theirs["cost_usd"] / 2)


def test_runs_that_do_not_wait_take_a_round_each_and_count_each_call_once(project, batches, monkeypatch):
    first = project.judge(BATCH, "--stevo-wait=0")
    assert (first.ret, first.parseoutcomes()) == (10, {"skipped": 12})
    assert [line for line in first.outlines if "Pending" in line] == [
        "Pending: 12 items in 1 batch job (queued). To collect, run the same command again. "
        "To cancel: stevo jobs --cancel"
    ]
    assert project.summary()["coverage"]["pending"] == 12
    second = project.judge(BATCH, "--stevo-wait=0")
    assert (second.ret, second.parseoutcomes()) == (10, {"passed": 9, "skipped": 3})
    assert project.judge(BATCH, "--stevo-wait=0").ret == 0
    monkeypatch.delenv("GOOGLE_API_KEY")
    assert project.judge(BATCH, "--stevo-wait=0").ret == 0
    assert (len(batches.jobs), len(batches.keys), project.summary()["usage"]["calls"]) == (2, CALLS, CALLS)
    assert project.server.live_files == []


def test_polls_back_off_until_the_wait_is_over(batches, run, pauses):
    batches.hold()
    result = run(wait=3600, criteria="coherence")
    assert result.exit_code == 10
    assert "3 items in 1 batch job (running)" in result.text
    assert pauses[0] <= 1
    assert pauses[:-1] == sorted(pauses[:-1])
    assert (max(pauses), 3500 < sum(pauses) <= 3600) == (120, True)


def test_a_gate_is_incomplete_while_any_item_is_pending(run, stevo):
    gate = {"min": {"coherence": 0.5}, "allow_missing": 3, "criteria": "coherence,state", "wait": 0}
    run(**gate)
    waiting = run(**gate)
    assert waiting.summary["metrics"]["coherence"]["rate"] == 1
    assert (waiting.exit_code, waiting.summary["gate"]["status"]) == (10, "incomplete")
    assert stevo("summarize", waiting.run_dir, "--min=coherence=0.5")[0] == 10
    assert run(**gate).summary["gate"]["status"] == "passed"


def test_one_worker_sends_the_jobs_of_all_also_when_a_fixture_sets_the_tier(project, batches):
    project.pytester.makeconftest(f"""
        import pytest
        from stevo_plugin.judges import JudgeSettings, make_judge

        @pytest.fixture(scope="session")
        def stevo_judges():
            return [make_judge({DEFAULT_JUDGE!r}, JudgeSettings(tier="batch"))]
    """)
    assert project.judge("-n2").ret == 0
    assert (len(batches.jobs), project.calls, project.summary()["usage"]["calls"]) == (2, [], CALLS)


def test_seeds_share_their_jobs_and_each_has_its_own_usage(project, batches, run):
    write_outputs(
        project.path / "outputs/other",
        ["ice_cardboard", "ice_curtain", "jug_lightoff"],
        map_name="b.json",
        seed=1,
    )
    assert run(["outputs/run", "outputs/other"], **TWO_ROUNDS).exit_code == 0
    assert len(batches.jobs) == 2
    assert [project.summary(name)["usage"]["calls"] for name in ("output_map", "b")] == [1 + 2, 2]


def test_judge_objects_mix_batch_and_live_criteria_in_a_thread(project, batches):
    batched = make_judge(DEFAULT_JUDGE, JudgeSettings(tier="batch"))
    with ThreadPoolExecutor(1) as pool:
        for name in ("first", "again"):
            options = {
                "judge": DEFAULT_JUDGE,
                "criterion_judge": {"state": Ensemble(batched)},
                "criteria": "state,coherence",
                "pattern": "jug*",
                "run_dir": name,
            }
            result = pool.submit(evaluate, "outputs/run", **options).result()
            assert (result.exit_code, result.summary["usage"]["calls"]) == (0, 3 + 1)
    assert {call.question for call in batches.calls} == {"expected_process", "state_evol"}
    assert {call.question for call in project.server.calls} == {"coherence"}
    assert project.server.live_files == []
    assert "stevo-batches" not in [thread.name for thread in threading.enumerate()]


def test_a_diagnosis_is_batched_and_never_makes_a_run_incomplete(project, batches, run):
    project.server.respond = lambda call: call.question != "state_evol"
    options = {"criteria": "state", "diagnose": True, "wait": 0}
    assert [run(**options).exit_code for _ in range(3)] == [10, 10, 1]
    assert len(batches.jobs[2].keys) == 3
    project.server.respond = lambda call: Fault.server_error
    failing = run(**options)
    assert (failing.exit_code, "3 failed items got no diagnosis" in failing.text) == (1, True)
    project.server.respond = good_verdict
    assert run(**options).exit_code == 1
    assert "diagnosis" in project.report("ice_curtain", "se_report")


def test_the_estimate_is_half_and_leaves_out_what_is_already_sent(run):
    def cheapest(**options):
        return float(run(estimate=True, **options).text.split("$")[1].split()[0])

    assert cheapest() == pytest.approx(cheapest(tier="standard") / 2, abs=0.01)
    run(wait=0)
    assert "Left out: 19 calls in batch jobs that are already sent." in run(estimate=True).text


class OwnJudge(Judge):
    provider = "own"

    async def ask(self, request):
        raise AssertionError


@pytest.mark.parametrize(
    ("judge", "said"),
    [
        ("vertex:gemini-3.1-pro-preview", "Only gemini: judges"),
        ("openai:model", "Only gemini: judges"),
        ("anthropic:model", "Only gemini: judges"),
        (OwnJudge("model", JudgeSettings(tier="batch")), "Only gemini: judges"),
        (make_judge(DEFAULT_JUDGE), "made with settings of its own"),
        (["gemini:gemini-4-neon", make_judge(DEFAULT_JUDGE)], "mixes the batch tier"),
    ],
)
def test_a_judge_that_would_not_use_batches_is_refused_before_any_call(project, run, judge, said):
    with pytest.raises(SetupError, match=said):
        run(judge=judge)
    assert project.server.connections == 0


def test_a_long_wait_gets_a_progress_line_for_each_change_and_no_more():
    governor, said = Governor(Pace(1)), []
    progress = Progress(governor)
    notes = iter(["queued", "queued", "running", "running"])

    def next_note(seconds):
        governor.receive(print, BatchReport({}, {}, note := next(notes, "")))
        return not note

    progress._stopped.wait = next_note
    progress._report(12, said.extend, 30)
    assert [line.partition(",")[0] for line in said] == ["stevo: queued", "stevo: running"]
