"""Replies that fit the schema and say nothing are no votes, on the interactive tiers too."""

import json

import pytest

from stevo_plugin.api import evaluate
from stevo_plugin.criteria import replies
from stevo_plugin.voting import deliberation
from tests.support.judge_server import good_verdict
from tests.support.project import CALLS, project  # noqa: F401


@pytest.mark.parametrize(("provider", "garbling"), [("gemini", "key names"), ("vertex", "empty texts")])
def test_a_service_that_garbles_gives_no_rate_and_no_vote(project, no_waiting, provider, garbling):  # noqa: F811
    project.server.gemini.garbles, project.server.gemini.garbling = ("responseJsonSchema",), garbling
    result = evaluate("outputs/run", judge=f"{provider}:gemini-3.1-pro-preview")
    assert (result.exit_code, result.scalars(), project.stored_votes()) == (10, {}, [])


@pytest.mark.parametrize("provider", ["gemini", "vertex"])
@pytest.mark.parametrize(("model", "exit_code"), [("gemini-4-hydrogen", 0), ("gemini-helium", 10)])
def test_static_processing_is_left_out_only_where_it_is_the_default(project, provider, model, exit_code):  # noqa: F811
    project.server.gemini.unknown_fields = ("mediaProcessing",)
    assert evaluate("outputs/run", judge=f"{provider}:{model}", criteria="coherence").exit_code == exit_code
    assert len(project.server.calls) == (0 if exit_code else 3)
    project.server.rejected.clear()


def test_active_uploads_that_are_denied_stop_the_calls(project, no_waiting):  # noqa: F811
    project.server.gemini.denies_uploads = True
    result = evaluate("outputs/run", criteria="coherence")
    assert (result.exit_code, "billing" in result.text, project.server.live_files) == (10, True, [])
    project.server.rejected.clear()


@pytest.fixture
def store_garbled(workspace, monkeypatch):
    """Judges as a release that took such replies for votes."""

    def judge(reply_for):
        workspace.judge.respond = lambda asked: reply_for.get(asked.question, good_verdict(asked))
        with monkeypatch.context() as patch:
            for module in (replies, deliberation):
                patch.setattr(module, "is_nonsense", lambda answer, question: False)
            workspace.evaluate()
        workspace.answer()

    return judge


@pytest.mark.parametrize(
    ("question", "reply", "asked_again"),
    [
        ("state_evol", {"before": "", "after": " ", "notes": "", "state_evol": True}, 6),
        (
            "expected_process",
            {"what_changes": "a", "how_it_changes": "b", "end_state": "c", "expected_process": "end_state"},
            2 + 6,
        ),
    ],
)
def test_one_that_is_already_stored_is_doubtful_until_it_is_asked_again(
    workspace, store_garbled, question, reply, asked_again, stevo
):
    store_garbled({question: json.dumps(reply)})
    assert len(workspace.calls) == CALLS
    as_released = {key: each for key, each in workspace.summary().items() if key != "stevo_version"}
    (workspace.run_folder / "summary.json").write_text(json.dumps(as_released))
    assert stevo("summarize", workspace.run_folder, "--min=state_progress=0.1")[0] == 10
    gate = {"min": {"state_progress": 0.1}}
    assert workspace.evaluate(offline=True, **gate).exit_code == 10
    assert (workspace.evaluate(**gate).exit_code, len(workspace.calls)) == (0, asked_again)
    assert (workspace.evaluate(**gate).exit_code, workspace.calls) == (0, [])
