"""Every output takes its metrics, and their standing, from the table of answers."""

import csv
import io
import json

import pytest

from eval.summarize_results import main as summarize_results
from stevo_plugin import __version__
from stevo_plugin.criteria.criterion import Metric
from stevo_plugin.criteria.protocols import PROTOCOLS, QUESTIONS
from stevo_plugin.reporting.scores import score_table
from tests.support.simulated_runs import answer, leave_open, save, simulated_run, task_ids

IDS = task_ids(10)


def half_coherent(name):
    return answer(simulated_run(name, IDS), "coherence", IDS[10:], False)


def stopped(name, reason="stopped"):
    """The incoherent videos need more votes, so most of them are still out. The rest give 71.4%."""
    run = half_coherent(name)
    if reason != "doubtful":
        return leave_open(run, "coherence", IDS[14:], reason)
    for task_id in IDS[14:]:
        run.active["coherence"].results[task_id].warning = "The video may not have arrived."
    return run


def summary_in(folder):
    return json.loads((folder / "summary.json").read_text())


def rows_in(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize("reason", ["stopped", "cut_off", "pending", "stale", "doubtful"])
def test_an_unfinished_summary_has_counts_and_a_range(tmp_path, reason):
    summary = summary_in(save(stopped("model", reason), tmp_path))
    assert summary["metrics"]["coherence"] == {
        "rate": None,
        "passed": 10,
        "judged": 14,
        "ci95": None,
        "standing": "unfinished",
        "range": [0.5, 0.8],
        "lacking": {"cut_off" if reason == "stopped" else reason: 6},
    }
    assert (summary["overall"]["avg_coherence"], summary["overall"]["avg_task_success"]) == (None, None)
    assert summary["metrics"]["state_progress"]["rate"] == summary["overall"]["avg_state_evol_success"] == 1
    assert (summary["complete"], summary["coverage"]["tasks_judged"]) == (False, 14)
    assert summary["stevo_version"] == __version__


@pytest.mark.parametrize("by_judge", [False, True])
def test_a_refused_key_leaves_no_rate_from_the_answers_by_rule(tmp_path, by_judge):
    run = answer(simulated_run("model", IDS, criteria=["control"]), "trigger_applied", IDS[:5], "by rule")
    run.by_judge = by_judge
    leave_open(run, "control", IDS[5:], "stopped")
    for task_id in IDS[:5]:
        result = run.active["control"].results[task_id]
        result.error, result.cut_off = "The key was refused.", True
        del result.verdicts["occlusion_done"], result.tallies["occlusion_done"]
    summary = summary_in(save(run, tmp_path))
    overall = summary["overall"][run.slugs[0]] if by_judge else summary["overall"]
    assert (summary["metrics"]["action_control"]["rate"], overall["avg_trigger_applied"]) == (None, None)


@pytest.mark.parametrize("reason", ["stopped", "doubtful"])
def test_no_format_shows_the_biased_rate(stevo, tmp_path, capsys, reason):
    run = stopped("model", reason)
    folder = save(run, tmp_path)
    texts = [stevo("summarize", folder, f"--format={each}")[1] for each in ("table", "markdown")]
    texts += [stevo("compare", folder, f"--format={each}")[1] for each in ("table", "markdown", "latex")]
    texts += [stevo("compare", folder, "--by=category", "--metric=coherence")[1], "".join(score_table(run))]
    for text in texts:
        assert "50.0 to 80.0" in text
        assert "71.4" not in text
    for command in ("summarize", "compare"):
        assert "0.714" not in stevo(command, folder, "--format=json")[1]
        rows = rows_in(stevo(command, folder, "--format=csv")[1])
        row = next(each for each in rows if each["metric"] == "coherence")
        assert (row["standing"], row["range_low"], row["range_high"]) == ("unfinished", "0.5", "0.8")
        assert row["rate" if command == "summarize" else "value"] == ""
    assert summarize_results(["--run_dir", str(folder), "--print_llm"]) == 0
    assert "0.714" not in capsys.readouterr().out


def test_a_doubtful_verdict_is_no_failure_in_the_rows(stevo, tmp_path):
    rows = rows_in(stevo("summarize", save(stopped("model", "doubtful"), tmp_path), "--format=rows-csv")[1])
    [row] = [each for each in rows if (each["task_id"], each["criterion"]) == (IDS[-1], "coherence")]
    assert (row["outcome"], row["passed"], row["coherence"]) == ("error", "", "")
    assert row["no_verdict_reason"] == "doubtful"


def test_a_summary_that_counted_its_doubtful_verdicts_still_opens(stevo, tmp_path):
    folder = save(half_coherent("model"), tmp_path)
    summary = summary_in(folder)
    [judging] = [each for each in summary["judgings"] if each["criterion"] == "coherence"]
    judging["items"][IDS[-1]]["warning"] = "The video may not have arrived."
    (folder / "summary.json").write_text(json.dumps(summary))
    metrics = json.loads(stevo("summarize", folder, "--format=json")[1])["metrics"]
    assert metrics["coherence"]["range"] == [0.5, 0.55]


def test_compare_neither_ranks_nor_tests_an_unfinished_model(stevo, tmp_path):
    folders = [save(run, tmp_path) for run in (stopped("waiting", "pending"), half_coherent("done"))]
    board = json.loads(stevo("compare", *folders, "--metric=coherence", "--format=json")[1])
    assert [(each["model"], each["rank"]) for each in board["models"]] == [("done", 1), ("waiting", None)]
    tested = {each["metric"] for each in board["differences"]}
    assert "state_progress" in tested
    assert tested.isdisjoint({"coherence", "task_success", "strict_success", "mean_pass_rate"})
    assert [each["kind"] for each in board["findings"]] == ["model_unfinished"]


def test_a_stop_is_recognised_in_a_summary_that_does_not_mark_it(stevo, tmp_path):
    run = leave_open(half_coherent("model"), "coherence", IDS[14:], "error")
    run.active["state"].results[IDS[0]] = run.active["state"].results[IDS[0]].with_error("A broken video.")
    folder = save(run, tmp_path)
    summary = summary_in(folder)
    del summary["stevo_version"]
    (folder / "summary.json").write_text(json.dumps(summary))
    metrics = json.loads(stevo("summarize", folder, "--format=json")[1])["metrics"]
    assert (metrics["coherence"]["range"], metrics["state_progress"]["rate"]) == ([0.5, 0.8], 1)


def test_a_merge_keeps_what_a_shard_left_unfinished(stevo, tmp_path):
    folders = []
    for number, others in enumerate((IDS[10:], IDS[:10]), start=1):
        part = half_coherent("part")
        part.name, part.shards = f"part{number}", [f"{number}/2"]
        for criterion in part.protocol.criteria:
            leave_open(part, criterion, others, "not_selected")
        folders.append(
            save(leave_open(part, "coherence", IDS[14:], "cut_off") if number == 2 else part, tmp_path)
        )
    assert stevo("merge", *folders, "--out", tmp_path / "whole")[0] == 0
    assert summary_in(tmp_path / "whole")["metrics"]["coherence"]["range"] == [0.5, 0.8]


@pytest.mark.parametrize(
    "edit",
    [
        lambda summary: [task.update(coherence=True) for task in summary["tasks"]],
        lambda summary: summary["tasks"][-1].pop("coherence"),
        lambda summary: [task.update(coherence=not task["coherence"]) for task in summary["tasks"]],
        lambda summary: [
            summary["metrics"]["coherence"].update(passed=20, rate=1.0),
            *(task.update(coherence=True) for task in summary["tasks"]),
        ],
        lambda summary: summary["metrics"]["coherence"].update(passed=20, rate=1.0),
        lambda summary: summary["metrics"]["coherence"].update(rate=1.0),
    ],
)
def test_a_summary_whose_verdicts_and_metrics_disagree_is_refused(stevo, tmp_path, edit):
    folder = save(half_coherent("model"), tmp_path)
    summary = summary_in(folder)
    edit(summary)
    (folder / "summary.json").write_text(json.dumps(summary))
    code, _, error = stevo("summarize", folder, "--min=coherence=0.9")
    assert (code, "damaged" in error) == (4, True)


def test_a_huge_summary_is_refused_unread(stevo, tmp_path):
    with (tmp_path / "summary.json").open("wb") as file:
        file.truncate(4 * 2**30)  # sparse, so it takes no room
    code, _, error = stevo("summarize", tmp_path)
    assert (code, "256 MiB" in error) == (4, True)


def test_a_metric_that_is_defined_once_appears_in_every_output(stevo, tmp_path, monkeypatch):
    questions = (QUESTIONS["coherence"], QUESTIONS["artifact"])
    metric = Metric("flawless", "Flawless", "Coherent and plausible.", "Flawless", questions)
    monkeypatch.setitem(PROTOCOLS["paper"].metrics, "flawless", metric)
    run = answer(half_coherent("model"), "artifact", IDS[:3], False)
    folder, other = save(run, tmp_path), save(simulated_run("other", IDS), tmp_path)

    summary = summary_in(folder)
    assert summary["metrics"]["flawless"]["rate"] == 0.35
    assert all("flawless" in each for each in summary["by_category"].values())
    assert "flawless" in "".join(score_table(run))
    for form in ("table", "markdown", "json", "csv"):
        assert "flawless" in stevo("summarize", folder, f"--format={form}")[1]
    board = json.loads(stevo("compare", folder, other, "--format=json")[1])
    assert [each["difference"] for each in board["differences"] if each["metric"] == "flawless"] == [0.65]
    for form in ("table", "markdown", "latex"):
        assert "35.0" in stevo("compare", folder, "--metric=flawless", f"--format={form}")[1]
    assert [stevo("summarize", folder, f"--min=flawless={floor}")[0] for floor in (0.3, 0.4)] == [0, 1]
    assert stevo("report", folder)[0] == 0
    assert "Flawless" in (folder / "report.html").read_text()


def test_an_older_summarys_note_on_names_is_no_warning(stevo, tmp_path):
    run = half_coherent("model")
    run.input_notices = [
        "The folder has no map, so videos were matched to tasks by name: 20 found.",
        "Other.",
    ]
    folder = save(run, tmp_path)
    gate = json.loads(stevo("summarize", folder, "--min=coherence=0.4", "--format=json")[1])["gate"]
    assert [each for each in gate["warnings"] if "by name" in each or "Other." in each] == ["Other."]


def test_a_gate_that_tolerates_gaps_shows_its_rates_as_bounds(stevo, tmp_path):
    candidate = leave_open(simulated_run("new", IDS), "coherence", IDS[:1], "stopped")
    baseline = leave_open(simulated_run("old", IDS), "coherence", IDS[1:2], "stopped")
    options = (
        "--min=coherence=0.5",
        "--margin=coherence=0.6",
        "--gate-metrics=coherence",
        "--allow-missing=1",
    )
    code, text, _ = stevo(
        "summarize", save(candidate, tmp_path), "--baseline", save(baseline, tmp_path), *options
    )
    assert (code, text.count("at least 95.0"), text.count("at most 100.0")) == (0, 2, 1)
