import csv
import errno
import io
import json
import shutil
from pathlib import Path

import pytest

from eval import eval_cli
from stevo_plugin.digests import file_sha256
from stevo_plugin.reporting.coverage import coverage_line
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.reporting.scores import score_table
from stevo_plugin.runs.folder import load_run
from tests.support.reference_runs import write_reference_run
from tests.support.samples import write_outputs, write_task
from tests.support.simulated_runs import (
    add_criterion,
    answer,
    judge_settings,
    save,
    simulated_run,
    take_sample,
    task_ids,
)

IDS = task_ids(8)
GOOD = {"occlusion_done": True, "trigger_applied": True, "state_evol": True}
QUALITY = {"A": {"artifact": False, "coherence": True}, "B": {"physical_inaccuracy": False}}


@pytest.fixture
def saved(tmp_path):
    return lambda name, ids=IDS, **options: save(simulated_run(name, ids, **options), tmp_path)


def reference_run(folder, version, ids=IDS, failing=()):
    verdicts = {t: GOOD | QUALITY[version] | {"state_evol": t not in failing} for t in ids}
    return write_reference_run(folder, verdicts, version=version, annotations={ids[0]: {"a": GOOD}})


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in [folder, *folder.rglob("*")]}


@pytest.mark.parametrize(("variants", "shown"), [(("00", "cardboard"), True), (("cardboard",), False)])
def test_visible_tasks_get_a_table_only_beside_hidden_ones(stevo, saved, variants, shown):
    assert ("Visible tasks against" in stevo("summarize", saved("m", task_ids(4, variants)))[1]) is shown


def test_scores_are_split_by_category_occlusion_variant_and_control(stevo, tmp_path):
    ids = task_ids(4, ("00", "cardboard", "lightoff"))
    run = simulated_run("m", ids, failing=[t for t in ids if t.endswith("lightoff")])
    answer(run, "occlusion_done", ids[:3], False)
    folder = save(run, tmp_path)
    content = json.loads(stevo("summarize", folder, "--format=json")[1])

    def counts(grouping):
        scores = {name: group["state_progress"] for name, group in content[grouping].items()}
        return {name: (score["passed"], score["judged"]) for name, score in scores.items()}

    assert counts("by_occlusion") == {"blocker": (4, 4), "darkness": (0, 4), "none": (4, 4)}
    assert counts("by_variant") == {"baseline": (4, 4), "occluded": (4, 8)}
    assert counts("by_control") == {"passed_control": (6, 9)}
    stored = json.loads((folder / "summary.json").read_text())
    assert (content["metrics"], content["by_category"]) == (stored["metrics"], stored["by_category"])
    rows = {line.split()[0]: line.split()[1:3] for line in stevo("summarize", folder)[1].splitlines() if line}
    assert (rows["kinematics"], rows["darkness"]) == (["6", "66.7"], ["4", "0.0"])
    assert (rows["visible"], rows["passed_control"]) == (["4", "100.0"], ["9", "66.7"])


def test_several_runs_are_seeds_of_one_model(stevo, saved):
    out = stevo("summarize", saved("a", failing=IDS[:8]), saved("b"), "--format=csv")[1]
    row = next(row for row in csv.DictReader(io.StringIO(out)) if row["metric"] == "state_progress")
    assert [row[key] for key in ("seeds", "rate", "passed", "judged")] == ["2", "0.75", "24", "32"]


@pytest.mark.parametrize("version", ["A", "B"])
def test_the_references_folders_open_and_stay_untouched(stevo, tmp_path, version):
    old = reference_run(tmp_path / "old", version)
    new = reference_run(tmp_path / "new", version, failing=IDS[:4])
    before = snapshot(tmp_path)
    assert json.loads(stevo("summarize", new, "--format=json")[1])["metrics"]["task_success"]["rate"] == 0.75
    assert "does not record which tasks were expected" in " ".join(stevo("summarize", new)[1].split())
    board = json.loads(stevo("compare", new, old, "--format=json")[1])
    assert [(each["model"], each["rank"]) for each in board["models"]] == [("old", 1), ("new", 2)]
    assert "imported verdicts" in board["warnings"][0]
    assert snapshot(tmp_path) == before


def test_tasks_that_the_reference_left_out_do_not_drop_out_of_a_gate(stevo, tmp_path):
    old, new = reference_run(tmp_path / "old", "A"), reference_run(tmp_path / "new", "A", IDS[2:])
    assert stevo("summarize", new, "--baseline", old)[0] == 4
    assert stevo("summarize", new, "--baseline", old, "--allow-protocol-change")[0] == 10


def test_a_floor_cannot_pass_on_the_tasks_that_the_reference_happened_to_finish(stevo, tmp_path):
    code, out, _ = stevo("summarize", reference_run(tmp_path / "new", "A", IDS[:2]), "--min=task_success=0.5")
    assert (code, "--init" in out) == (10, True)


def test_a_verdict_that_outlasts_an_error_is_scored_as_in_the_summary_and_passes_no_gate(stevo, tmp_path):
    run = simulated_run("new", IDS, failing=IDS[:1])
    run.active["state"].results[IDS[0]].error = "The budget is spent."
    folder = save(run, tmp_path)
    code, out, _ = stevo("summarize", folder, "--format=json", "--min=state_progress=0")
    assert json.loads(out)["metrics"] == json.loads((folder / "summary.json").read_text())["metrics"]
    assert code == 10


@pytest.mark.parametrize("prefix", ["--", "--stevo-"])
def test_a_gate_decides_the_exit_code_and_is_stored(stevo, saved, prefix):
    old, new = saved("old"), saved("new", failing=IDS[:12])
    code, out, _ = stevo("summarize", new, f"{prefix}baseline={old}")
    assert (code, load_run(new).gate["status"], load_run(old).gate) == (1, "failed", None)
    assert "Gate FAILED, exit code 1" in out
    assert stevo("summarize", new, f"{prefix}min=state_progress=0.25")[0] == 0
    assert load_run(new).gate["status"] == "passed"


def test_an_export_stays_parseable_beside_a_gate(stevo, saved):
    code, out, err = stevo("summarize", saved("new", failing=IDS), "--min=task_success=0.1", "--format=json")
    assert (code, json.loads(out)["gate"]["exit_code"]) == (1, 1)
    assert "Gate FAILED" in err


def test_a_kept_summary_is_gated_without_a_write_but_not_against_itself(stevo, saved, tmp_path):
    kept = shutil.copy(saved("new") / "summary.json", tmp_path / "kept.json")
    before = snapshot(tmp_path)
    assert stevo("summarize", kept, "--min=coherence=1")[0] == 0
    assert snapshot(tmp_path) == before
    assert "this run itself" in stevo("summarize", kept, "--baseline", kept)[2]


def test_a_shard_cannot_be_gated_until_the_folder_has_them_all(stevo, tmp_path):
    run = simulated_run("part", IDS)
    run.shards = ["1/2"]
    code, _, err = stevo("summarize", save(run, tmp_path), "--min=coherence=0")
    assert (code, "stevo merge" in err) == (4, True)
    run.shards = ["1/2", "2/2"]
    assert stevo("summarize", save(run, tmp_path), "--min=coherence=1")[0] == 0


def test_choosing_a_judge_gates_its_verdicts_and_loses_no_others(stevo, tmp_path):
    run = simulated_run("both", IDS)
    run.by_judge = True
    run.judgings += simulated_run("both", IDS, failing=IDS, settings=judge_settings("judge-2")).judgings
    folder = save(run, tmp_path)
    code, out, _ = stevo("summarize", folder, "--min=state_progress=1")
    assert (code, "also holds verdicts by gemini__judge-1" in out) == (1, True)
    assert stevo("summarize", folder, "--min=state_progress=1", "--judge=gemini__judge-1")[0] == 0
    assert load_run(folder).judgings == run.judgings
    assert load_run(folder).gate["status"] == "failed"  # the decision on the scores that stand beside it


@pytest.mark.parametrize("command", ["summarize", "compare"])
@pytest.mark.parametrize("form", ["table", "markdown", "json", "csv"])
def test_every_format_marks_a_screening_estimate(stevo, saved, command, form):
    out = stevo(command, saved("m", settings=judge_settings(screening=True)), f"--format={form}")[1]
    if (command, form) == ("summarize", "csv"):
        assert {row["screening"] for row in csv.DictReader(io.StringIO(out))} == {"true"}
    else:
        assert SCREENING_NOTICE in out


def test_the_step_summary_is_appended_to(stevo, saved, tmp_path, monkeypatch):
    page = tmp_path / "step.md"
    page.write_text("An earlier step.")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(page))
    stevo("summarize", saved("new"), "--min=coherence=0.5")
    assert page.read_text().startswith("An earlier step.\n## Custom tasks: new\n\n**Gate PASSED: ")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path))
    code, _, err = stevo("summarize", saved("new"))
    assert (code, "Cannot append" in err) == (10, True)
    code, _, err = stevo("summarize", saved("new"), "--min=coherence=0.5")
    assert (code, "Cannot append" in err) == (0, True)


@pytest.mark.parametrize("form", ["table", "markdown", "json"])
@pytest.mark.parametrize("command", ["summarize", "compare"])
def test_a_warning_on_a_vote_reaches_the_reader(stevo, tmp_path, command, form):
    run = simulated_run("m", IDS)
    run.active["state"].results[IDS[0]].warning = "Underbilled"
    assert "Underbilled" in stevo(command, save(run, tmp_path), f"--format={form}")[1]


@pytest.mark.parametrize("how", ["in place", "in the map"])
def test_a_gate_is_incomplete_once_a_judged_video_is_replaced(stevo, tmp_path, how):
    run = simulated_run("m", IDS)
    for task_id in IDS[:3]:
        task = run.tasks[task_id]
        task.video = tmp_path / f"{task_id}.mp4"
        task.video.write_text(task_id)
        task.video_sha256 = file_sha256(task.video)
    run.outputs = tmp_path
    folder = save(run, tmp_path)
    run.tasks[IDS[1]].video.unlink()
    assert stevo("summarize", folder, "--min=state_progress=0.5")[0] == 0
    name = f"{IDS[0]}.mp4" if how == "in place" else "next.mp4"
    (tmp_path / name).write_text("the next checkpoint's")
    (tmp_path / "output_map.json").write_text(json.dumps({IDS[0]: name}))
    assert stevo("summarize", folder, "--min=state_progress=0.5")[0] == 10
    assert f"1 video of m changed after judging: {IDS[0]}." in load_run(folder).gate["decision"]


@pytest.mark.parametrize(("floor", "code"), [(0.5, 0), (1, 1)])
def test_a_folder_that_cannot_be_written_gives_the_decisions_code(stevo, saved, monkeypatch, floor, code):
    folder = saved("new", failing=IDS[:1])

    def read_only(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(Path, "mkdir", read_only)  # permission bits do not bind root
    exit_code, out, err = stevo("summarize", folder, f"--min=state_progress={floor}")
    assert (exit_code, f"exit code {code}" in out, "was not stored" in err) == (code, True, True)


def test_a_sample_is_reported_as_whole_and_complete_keeps_its_meaning(stevo, tmp_path):
    run = take_sample(simulated_run("m", IDS, failing=IDS[:3]), IDS[:12])
    assert coverage_line(run) == (
        "Coverage: 12 of 12 tasks judged. They are a sample of the 16. The sample is complete."
    )
    assert score_table(run)[-2].split()[:3] == ["All", "12", "75.0"]
    folder = save(run, tmp_path)
    out = stevo("summarize", folder, "--format=markdown")[1]
    assert ("a whole sample of the 16" in out, "No video" in out) == (True, False)
    [stored] = json.loads(stevo("summarize", folder, "--format=json")[1])["runs"]
    assert (stored["complete"], stored["sample"]) == (False, {"size": 12, "complete": True})
    assert stevo("summarize", folder, "--min=state_progress=0.75")[0] == 0
    assert "m (sample of 12)" in stevo("compare", folder)[1]


@pytest.mark.parametrize("form", ["table", "markdown", "json"])
@pytest.mark.parametrize("command", ["summarize", "compare"])
def test_notices_the_generator_and_a_users_criterion_reach_the_reader(stevo, tmp_path, command, form):
    run = add_criterion(simulated_run("m", IDS), "same_object")
    run.input_notices, run.generator = ["Oddmap"], {"model": "wan", "checkpoint": "ema500"}
    out = stevo(command, save(run, tmp_path), f"--format={form}")[1]
    criterion = "same_object" if form in ("json", "csv") else "object"  # a heading may take two lines
    assert all(word in out for word in ("Oddmap", "ema500", criterion))


def test_a_users_criterion_can_be_gated_and_ranked_by(stevo, tmp_path):
    folder = save(add_criterion(simulated_run("m", IDS), "same_object", failing=IDS[:4]), tmp_path)
    assert stevo("summarize", folder, "--min=same_object=0.8")[0] == 1
    assert "Ranked by same object" in stevo("compare", folder, "--metric=same_object")[1]


def test_a_run_with_no_verdict_says_so(stevo, tmp_path):
    run = simulated_run("empty", IDS)
    run.judgings = []
    folder = save(run, tmp_path)
    assert "Nothing has a verdict yet." in stevo("summarize", folder)[1]
    assert "-. empty" in stevo("compare", folder)[1]


def test_recording_the_expected_tasks_lets_the_references_folder_be_gated(stevo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for task_id in IDS[:2]:
        write_task(tmp_path / "tasks", task_id)
    write_outputs(tmp_path / "outputs/run", IDS[:2])
    folder = reference_run(tmp_path / "runs/output_map", "A", IDS[:1])
    assert eval_cli.main(["--outputs", "outputs/run", "--task_root", "tasks", "--init"]) == 0
    assert stevo("summarize", folder, "--min=task_success=0.5")[0] == 10
    assert stevo("summarize", folder, "--min=task_success=0.5", "--allow-missing=1")[0] == 0
