"""The schema against summaries that real calls wrote."""

import json

import pytest
from jsonschema import Draft202012Validator

from eval.summarize_results import main as summarize_results
from stevo_plugin.api import evaluate
from stevo_plugin.recording.labels import save_label
from stevo_plugin.reporting.gate import GateReport
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.labels import RANDOM, Label
from stevo_plugin.runs.summary_format import summary_schema
from tests.support.judge_server import JudgeServer
from tests.support.reference_runs import write_reference_run
from tests.support.samples import CHECKOUT, write_outputs, write_task
from tests.support.simulated_runs import judge_settings, save, simulated_run, task_ids

IDS = task_ids(2)


def closed(schema):
    """The published schema lets keys be added. Here, one that it does not describe is an error."""
    if isinstance(schema, list):
        return list(map(closed, schema))
    if not isinstance(schema, dict):
        return schema
    return {key: closed(value) for key, value in schema.items()} | (
        {"additionalProperties": False} if "properties" in schema else {}
    )


@pytest.fixture(scope="module")
def problems():
    validator = Draft202012Validator(closed(summary_schema(GateReport)))
    return lambda summary: [f"{error.json_path}: {error.message}" for error in validator.iter_errors(summary)]


def summary_in(folder):
    return json.loads((folder / "summary.json").read_text())


def test_the_published_file_is_the_generated_one(stevo):
    published = (CHECKOUT / "docs/summary.schema.json").read_text()
    assert published == stevo("summarize", "--schema")[1], (
        "run: stevo summarize --schema > docs/summary.schema.json"
    )
    Draft202012Validator.check_schema(json.loads(published))


def test_a_judged_labelled_and_gated_run_is_valid(problems, stevo, tmp_path, monkeypatch):
    for task_id in IDS:
        write_task(tmp_path / "tasks", task_id)
    write_outputs(tmp_path / "outputs", [*IDS[1:], "names_no_task"])
    with JudgeServer() as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(tmp_path)
        assert evaluate("outputs", tasks="tasks").exit_code == 10
    folder = tmp_path / "runs/output_map"
    assert summary_in(folder)["predictions"]
    assert problems(summary_in(folder)) == []

    run = load_run(folder)
    save_label(
        run, run.tasks[IDS[1]], Label("a", {"state_evol": True}, run.tasks[IDS[1]].video_sha256, RANDOM, 1)
    )
    baseline = save(simulated_run("old", IDS), tmp_path)
    gate = [
        "--min=coherence=0.5",
        "--baseline",
        baseline,
        "--margin=coherence=0.1",
        "--allow-protocol-change",
    ]
    stevo("summarize", folder, *gate)
    summary = summary_in(folder)
    assert all(
        summary["gate"][key] for key in ("floors", "comparisons", "without_verdict", "protocol_changes")
    )
    assert problems(summary) == []


@pytest.mark.parametrize("gated", [False, True])
def test_judges_side_by_side_are_valid(problems, stevo, tmp_path, gated):
    run = simulated_run("both", IDS, protocol="physics")
    run.by_judge = True
    run.judgings += simulated_run("both", IDS, protocol="physics", settings=judge_settings("b")).judgings
    run.active["state"].results[IDS[0]].warning = "few tokens"
    folder = save(run, tmp_path)
    stevo("summarize", folder, *["--min=task_success=0.5"] * gated)
    assert bool(summary_in(folder)["gate"]) == gated
    assert problems(summary_in(folder)) == []


@pytest.mark.parametrize("version", ["A", "B"])
def test_the_references_folders_are_valid_once_written_back(problems, tmp_path, version):
    labels = {"ice": {"a": {"state_evol": False}}}
    write_reference_run(tmp_path, {"ice": {"state_evol": True}}, version=version, annotations=labels)
    summarize_results(["--run_dir", str(tmp_path)])
    assert problems(summary_in(tmp_path)) == []


@pytest.mark.parametrize(
    "spoil",
    [
        lambda summary: summary.update(new_key=1),
        lambda summary: summary["tasks"][0].update(new_key=1),
        lambda summary: summary["metrics"]["coherence"].update(rate=20),
        lambda summary: summary["overall"].update(avg_new=0.5),
        lambda summary: summary.update(schema_version=2),
        lambda summary: summary.pop("complete"),
    ],
)
def test_a_key_that_is_new_wrong_or_gone_is_noticed(problems, tmp_path, spoil):
    summary = summary_in(save(simulated_run("m", IDS[:1]), tmp_path))
    assert problems(summary) == []
    spoil(summary)
    assert problems(summary)
