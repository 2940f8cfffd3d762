"""Whole runs against a team's own servers: several of them, and each way in which one can mislead."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from stevo_plugin.api import evaluate
from stevo_plugin.cli.main import main
from stevo_plugin.errors import SetupError
from stevo_plugin.evaluation.job import load_job
from stevo_plugin.evaluation.session import estimate_job
from stevo_plugin.evaluation.settings import EnsembleFactory, read_settings
from stevo_plugin.judges import make_judge
from tests.judges.asking import ANTHROPIC, OPENAI, SPECS
from tests.support.judge_server import JudgeServer, good_verdict
from tests.support.project import CALLS, UserFolder, project  # noqa: F401
from tests.support.samples import write_video
from tests.support.workspace import no_waiting  # noqa: F401

pytestmark = pytest.mark.usefixtures("no_waiting")

ONE_CALL = {"criteria": "coherence", "pattern": "jug*"}


@pytest.fixture
def folder(tmp_path, monkeypatch, server):
    monkeypatch.chdir(tmp_path)
    return UserFolder(tmp_path)


@pytest.fixture
def others():
    with ExitStack() as stack:
        yield [stack.enter_context(JudgeServer()) for _ in range(2)]


def judged(**options):
    return evaluate("outputs/run", **{"judge": OPENAI, "frames": 4} | options)


def urls(*servers):
    return [f"{server.url}/v1" for server in servers]


def videos_at(server):
    return {call.media_sha256 for call in server.calls if call.question != "expected_process"}


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_each_video_has_a_server_of_its_own(project, others, workers):  # noqa: F811
    servers = [project.server, *others]
    for server in servers:
        server.latency = 0.02
    options = [f"--stevo-server={url}" for url in urls(*servers)]
    assert project.judge(f"--stevo-judge={OPENAI}", "--stevo-frames=4", workers, *options).ret == 0
    assert sum(len(server.calls) for server in servers) == CALLS
    assert sum(len(videos_at(server)) for server in servers) == 3
    assert all(server.calls for server in servers)


def test_a_server_that_dies_costs_no_verdict_and_no_attempt(folder, others):
    lasting, dying = others

    def respond(call):
        dying.own.dead = len(dying.calls) > 1
        return good_verdict(call)

    dying.respond = respond
    assert judged(server=urls(*others), attempts=1, concurrency=4).exit_code == 0
    assert dying.own.dead
    assert len(folder.stored_votes()) == CALLS
    assert len(lasting.calls) + len(dying.calls) <= CALLS + 2


def test_a_server_that_is_down_from_the_start_is_passed_over(folder, others):
    others[0].own.dead = True
    assert judged(server=urls(*others), attempts=1).exit_code == 0
    assert len(others[1].calls) == CALLS


def test_servers_with_different_weights_are_refused_before_any_call(folder, others):
    for server, weights in zip(others, ["/models/a", "/models/b"], strict=True):
        server.own.software, server.own.weights = "vllm", weights
    with pytest.raises(SetupError, match=r"/models/a.*/models/b"):
        judged(server=urls(*others))
    assert not any(server.calls for server in others)


def test_a_server_that_comes_up_late_with_other_weights_casts_no_vote(folder, others):
    first, late = others
    first.own.software = late.own.software = "vllm"
    late.own.weights, late.own.dead = "/models/other", True

    def respond(call):
        if len(first.calls) == 3:
            first.own.dead, late.own.dead = True, False
        return good_verdict(call)

    first.respond = respond
    assert judged(server=urls(*others), concurrency=1).exit_code == 10
    assert late.calls
    assert len(folder.stored_votes()) == 3


@pytest.mark.parametrize(
    "options",
    [
        {"server": "gpu1:8000"},
        {"server": "http://a/v1,http://b/v1"},
        {"server": "http://a/v1", "judge": ANTHROPIC},
    ],
)
def test_a_server_that_cannot_be_used_is_refused(folder, options):
    with pytest.raises(SetupError, match="server"):
        judged(**options)


def test_a_live_check_tries_every_server(folder, others):
    main(
        ["check", "outputs/run", "--live", f"--judge={OPENAI}", *(f"--server={url}" for url in urls(*others))]
    )
    assert len(others[0].calls) == len(others[1].calls) > 0


@pytest.mark.parametrize("software", ["vllm", "sglang", "ollama", "llama-server"])
def test_votes_are_reused_for_the_same_weights_at_a_new_address_and_for_no_others(
    folder, server, others, software
):
    moved, retrained = others
    server.own.software = moved.own.software = retrained.own.software = software
    retrained.own.weights = "/models/second"
    assert judged(**ONE_CALL).exit_code == 0
    assert judged(server=urls(moved), **ONE_CALL).exit_code == 0
    with pytest.raises(SetupError, match="/models/second"):
        judged(server=urls(retrained), **ONE_CALL)
    assert moved.calls == retrained.calls == []


@pytest.mark.parametrize(("software", "is_said"), [(None, True), ("vllm", True), ("ollama", False)])
def test_a_reuse_is_said_unless_a_digest_proves_the_weights(folder, server, software, is_said):
    server.own.software, server.own.weights = software, "a" * (64 if software == "ollama" else 8)
    kinds = [[each.kind for each in judged(**ONE_CALL).findings] for _ in range(2)]
    assert kinds == [[], ["weights_unproven"] if is_said else []]


def test_a_new_version_of_the_weights_at_the_old_path_is_refused(folder, server):
    server.own.software = "sglang"
    judged(**ONE_CALL)
    server.own.version = "step-200"
    with pytest.raises(SetupError, match="step-200"):
        judged(**ONE_CALL)


def test_a_baseline_from_another_store_is_refused_if_other_weights_judged_it(folder, server):
    server.own.software = "vllm"
    first = server.own.weights
    judged(criteria="coherence", run_name="base", cache_dir="theirs")
    server.own.weights = "/models/second"
    judged(criteria="coherence")
    calls = len(server.calls)
    with pytest.raises(SetupError, match="/models/second"):
        judged(criteria="coherence", baseline="runs/base", cache_dir="empty")
    assert len(server.calls) == calls
    assert main(["summarize", "runs/output_map", "--baseline=runs/base"]) == 4

    server.own.weights = first
    judged(criteria="coherence", baseline="runs/base", cache_dir="empty")
    assert folder.summary()["judgings"][0]["weights"] == {OPENAI: first}


def test_votes_that_name_no_weights_still_count_and_so_do_all_with_the_server_off(folder, server):
    assert judged(criteria="coherence").exit_code == 0
    server.own.software = "vllm"
    assert judged(criteria="artifact,coherence").exit_code == 0
    server.own.dead = True
    assert judged(criteria="artifact,coherence").exit_code == 0
    assert len(server.calls) == 3 + 6


@pytest.mark.parametrize(("most_frames", "exit_code"), [(4, 0), (3, 10)])
def test_a_server_that_reports_no_tokens_must_read_the_first_frame(folder, server, most_frames, exit_code):
    server.own.reports_tokens, server.own.most_frames = False, most_frames
    assert judged(criteria="artifact").exit_code == exit_code
    proofs = [call for call in server.calls if call.question == "numbers"]
    assert 1 <= len(proofs) <= 10
    votes = [path for path in folder.stored_votes() if "predictions" not in path.parts]
    assert len(votes) == (6 if exit_code == 0 else 0)
    assert folder.summary()["usage"]["calls"] == len(server.calls)


def test_whitespace_under_a_schema_moves_the_schema_into_the_prompt(folder, server):
    server.own.blanks_under_schema = True
    assert judged().exit_code == 0
    assert sum("response_format" not in call.body for call in server.calls) == CALLS
    usage = folder.summary()["usage"]
    assert usage["calls"] == len(server.calls)
    assert usage["input_tokens"] == sum(call.text_tokens + call.media_tokens for call in server.calls)


def test_an_estimate_uses_the_tokens_that_frames_were_billed_as(folder, server):
    for number, path in enumerate(folder.outputs.glob("*.mp4")):
        write_video(path, seed=number, frames=4, size=(640, 384))
    options = {"judge": "openai:gpt-5.4", "criteria": "artifact"}

    def estimated():
        settings = read_settings({"outputs": "outputs/run", "frames": 4, "estimate": True} | options)
        ensembles = {"artifact": EnsembleFactory(settings).ensemble("artifact")}
        return estimate_job(load_job(settings), ensembles).fewest.input_tokens

    guessed = estimated()
    judged(**options | {"criteria": "coherence"})
    measured, before = estimated(), len(server.calls)
    judged(**options)
    billed = sum(call.text_tokens + call.media_tokens for call in server.calls[before:])
    assert guessed > 1.3 * billed
    assert measured == pytest.approx(billed, rel=0.02)


@pytest.mark.parametrize("spec", [*SPECS, "screen"])
def test_one_judge_serves_runs_in_turn_and_in_several_threads(folder, server, spec):
    judge = make_judge(spec)
    server.latency = 0.005

    def run(name):
        evaluate("outputs/run", judge=judge, criteria="coherence", run_name=name, cache_dir=f"votes/{name}")
        return [task["coherence"] for task in folder.summary(name)["tasks"]]

    with ThreadPoolExecutor(2) as pool:
        results = [run("a"), *pool.map(run, "bc")]
    assert results == [[True] * 3] * 3
