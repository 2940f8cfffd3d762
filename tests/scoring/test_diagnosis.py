import csv
import io
import json

from stevo_plugin.scoring.diagnosis import ModesNotCompared, compare_modes
from tests.support.simulated_runs import diagnosed_run, judge_settings, leave_open, save, task_ids

IDS = task_ids(4)


def run(name, *modes, ids=IDS, **settings):
    """The first tasks fail, in these ways."""
    return diagnosed_run(name, ids, dict(zip(ids, modes, strict=False)), **settings)


def changes(comparison):
    return [(each.mode, each.baseline, each.candidate, each.grew) for each in comparison.changes]


def test_the_largest_rise_comes_first():
    new, old = run("new", "frozen", "reset", "reset", "unclear"), run("old", "frozen", "frozen")
    found = compare_modes([new], [old], "state")
    assert changes(found) == [("reset", 0, 2, True), ("frozen", 2, 1, False), ("unclear", 0, 1, False)]
    assert (found.tasks, found.findings) == (8, [])


def test_a_side_that_was_not_diagnosed_has_no_counts():
    diagnosed, plain = run("a", "reset", "reset"), run("b", None)
    for new, old, why in ((diagnosed, plain, "none_in_baseline"), (plain, diagnosed, "none_in_candidate")):
        found = compare_modes([new], [old], "state")
        assert found.changes == []
        assert found.findings == [ModesNotCompared(why)]


def test_modes_are_not_compared_while_a_verdict_is_awaited():
    stopped = leave_open(run("new", "reset"), "state", IDS[-1:], "cut_off")
    found = compare_modes([stopped], [run("old", "frozen")], "state")
    assert (found.changes, found.findings) == ([], [ModesNotCompared("unfinished")])


def test_a_baseline_with_no_failure_has_counts_of_zero():
    assert changes(compare_modes([run("new", "reset")], [run("old")], "state")) == [("reset", 0, 1, True)]


def test_a_rise_that_undiagnosed_failures_could_explain_is_not_marked():
    new, old = run("new", "reset", "reset", "frozen", "frozen"), run("old", "reset", None)
    assert changes(compare_modes([new], [old], "state")) == [
        ("frozen", 0, 2, True),
        ("reset", 1, 2, False),
        ("unnamed", 1, 0, False),
    ]


def test_a_camera_run_is_not_compared_with_a_text_run_on_the_ids_that_happen_to_match():
    camera, text = run("camera", "reset", ids=IDS[:2]), run("text", "frozen")
    camera.camera, text.camera = True, False
    found = compare_modes([camera], [text], "state")
    assert (found.tasks, found.changes) == (0, [])
    assert found.findings == [ModesNotCompared("camera")]


def test_only_tasks_with_a_verdict_on_both_sides_count():
    whole, part = run("whole", *["reset"] * 8), run("part", "reset", "reset", "reset", ids=IDS[:3])
    results = part.active["state"].results
    results[IDS[0]] = results[IDS[0]].with_error("The video is gone.")
    for new, old in ((whole, part), (part, whole)):
        found = compare_modes([new], [old], "state")
        assert (found.tasks, changes(found)) == (2, [("reset", 2, 2, False)])


def test_more_seeds_are_no_growth():
    seeds = [run("a", "reset"), run("b", "reset")]
    assert changes(compare_modes(seeds, [run("old", "reset")], "state")) == [("reset", 1, 1, False)]


def test_another_judge_is_named():
    found = compare_modes([run("new", "reset")], [run("old", settings=judge_settings("b"))], "state")
    assert found.findings[0].mismatch.theirs == "gemini:b"


def test_every_format_of_summarize_has_the_modes(stevo, tmp_path):
    new, old = save(run("new", "reset", "reset", None), tmp_path), save(run("old", "frozen"), tmp_path)

    def summarize(form):
        return stevo("summarize", new, "--baseline", old, f"--format={form}")[1]

    lines = [" ".join(line.split()) for line in summarize("table").splitlines()]
    assert {f"Reset 2 {IDS[0]}, {IDS[1]}", f"No mode named 1 {IDS[2]}", "Reset 0 2 grew by 2"} <= set(lines)
    assert "blocker 3 2 reset, 1 unnamed" in lines
    assert "--stevo-diagnose" in " ".join(lines)
    assert "| Reset | 0 | 2 | grew by 2 |" in summarize("markdown")
    content = json.loads(summarize("json"))
    assert content["failure_modes"] == json.loads((new / "summary.json").read_text())["failure_modes"]
    assert content["failure_mode_changes"]["state"]["changes"][0]["grew"] is True
    rows = {
        (r["grouping"], r["group"], r["metric"]): r for r in csv.DictReader(io.StringIO(summarize("csv")))
    }
    row = rows["failure_modes_by_occlusion", "blocker", "state.reset"]
    assert (row["run"], row["count"], row["failed"], row["tasks"]) == ("new", "2", "3", " ".join(IDS[:2]))
    assert rows["failure_mode_changes", "shared", "state.frozen"]["baseline_count"] == "1.0"
