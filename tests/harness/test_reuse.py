import shutil
import subprocess
import sys

from tests.support.project import CALLS, QUICK_START


def test_a_repeated_run_needs_no_call_no_key_no_sdk_and_no_decoder(project, monkeypatch):
    project.judge()
    first = project.summary()
    shutil.rmtree(project.run_folder)
    monkeypatch.delenv("GOOGLE_API_KEY")
    command = [sys.executable, "-X", "importtime", "-m", "pytest", "--stevo-outputs=outputs/run"]
    again = subprocess.run([*command, *QUICK_START], capture_output=True, text=True)
    assert (again.returncode, len(project.server.calls)) == (0, CALLS)
    imported = {line.rpartition("|")[2].strip() for line in again.stderr.splitlines()}
    assert "stevo_plugin.harness.activation" in imported
    assert not imported & {"google.genai", "openai", "anthropic", "av"}
    assert project.summary() | {"usage": None} == first | {"usage": None}


def test_the_tier_is_no_part_of_a_votes_key_but_the_sampling_is(project):
    project.judge("-k", "coherence and jug", "--stevo-tier=flex")
    assert project.calls[0].body["serviceTier"] == "flex"
    flex_cost = project.summary()["usage"]["cost_usd"]
    project.judge("-k", "coherence and jug")
    assert project.calls == []
    project.judge("-k", "coherence and jug", "--stevo-overwrite")
    assert project.summary()["usage"]["latest"]["cost_usd"] == 2 * flex_cost
    project.judge("-k", "coherence and jug", "--stevo-fps=4")
    assert len(project.calls) == 1


def test_two_runs_at_once_share_a_store_and_a_folder_and_lose_nothing(project):
    runs = [
        project.start(f"--stevo-criteria={each}") for each in ("control,state", "artifact,coherence,state")
    ]
    outputs = [run.communicate()[0] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], outputs
    assert project.summary()["complete"]
    assert project.summary()["usage"]["calls"] == len(project.server.calls)
    assert len(project.stored_votes()) == len(project.server.calls) == CALLS
