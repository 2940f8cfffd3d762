"""The memory curve, from simulated verdicts."""

import csv
import io
import json

import pytest

from stevo_plugin.cli.main import main
from stevo_plugin.recording.summary import summary_of
from stevo_plugin.reporting.memory_curve import memory_blocks
from stevo_plugin.scoring import memory_curve as found
from stevo_plugin.scoring.halving import Halving, find_halving
from stevo_plugin.scoring.intervals import wilson
from stevo_plugin.scoring.memory_curve import memory_curve
from tests.support.simulated_runs import leave_open, measured_as, save, simulated_run, task_ids, timed_run


def rates(curve):
    return {point.name: point.figure.rate for point in curve.points}


@pytest.mark.parametrize(
    ("passes", "expected"),
    [
        (["1000"] * 6, Halving(1, 2, (1, 2))),
        (["1100"] * 6, Halving(2, 4, (2, 4))),
        (["1111"] * 6, Halving(8, None, (8, None))),
        (["1100"] * 5, Halving(2, 4, (1, None))),  # five scenes that agree can be chance
        (["1110", "1100"] * 10, Halving(4, 8, (2, 8))),  # exactly half is at least half
        (["1010"] * 8, Halving(4, 8, (1, 8))),  # a dip does not end the search
        (["1100"] + ["0000"] * 84, Halving(2, 4, (1, None))),
        (["0110"] * 8, None),
    ],
)
def test_the_longest_hiding_with_half_the_progress(passes, expected):
    assert find_halving([1, 2, 4, 8], [list(map(int, marks)) for marks in passes]) == expected


def test_seeds_are_pooled_and_each_video_falls_by_its_own_length():
    ids = task_ids(2)
    first = measured_as(simulated_run("a", ids, failing=ids[2:]), [0.5, 1.0, 2.0, None])
    second = measured_as(simulated_run("b", ids, failing=ids[:1]), [3.9, 1.9, 60.0, None])
    curve = memory_curve([first, second])
    assert not curve.paired
    assert curve.halving is None
    assert rates(curve) == {"0-1": 1, "1-2": 1, "2-4": 0, "32+": 1, "none": 0.5}
    assert [point.figure.judged for point in curve.points] == [1, 2, 2, 1, 2]


def test_an_interval_counts_scenes_and_not_their_variants():
    ids = task_ids(4, ["cardboard", "curtain", "lightoff"])
    [point] = memory_curve([measured_as(simulated_run("a", ids), [3] * 12)]).points
    assert point.figure.ci95 == pytest.approx(wilson(1, 4), abs=1e-6)


def test_a_visible_task_or_a_run_with_no_lengths_makes_no_curve():
    run = measured_as(simulated_run("a", ["ice_00", "ice_curtain"]), [1.5, None])
    assert memory_curve([run]) is None
    assert summary_of(run)["by_hidden_seconds"] == {}


@pytest.mark.parametrize("reason", ["pending", "cut_off", "stale"])
def test_no_length_has_a_rate_while_a_video_that_may_belong_to_it_is_awaited(reason):
    ids = task_ids(2)
    run = leave_open(measured_as(simulated_run("a", ids), [1, 1, 5, None]), "state", ids[3:], reason)
    groups = summary_of(run)["by_hidden_seconds"]
    assert {group["state_progress"]["rate"] for group in groups.values()} == {None}
    assert (groups["4-8"]["state_progress"]["range"], groups["4-8"]["coherence"]["rate"]) == ([0.5, 1], 1)
    timed = leave_open(timed_run("t", ["1100"] * 6), "state", ["scene00x_hidden_8s"], reason)
    for curve in (memory_curve([run]), memory_curve([timed])):
        assert (curve.points, curve.halving, curve.findings) == ((), None, [found.VerdictsAwaited(1)])


def test_a_scene_without_every_length_is_left_out_at_all_of_them():
    run = leave_open(timed_run("t", ["0000", "1100", "1100"]), "state", ["scene00x_hidden_8s"], "error")
    curve = memory_curve([run])
    assert rates(curve) == {"1": 1, "2": 1, "4": 0, "8": 0}
    assert curve.findings == [found.ScenesUnpaired(("scene00x",))]


def test_a_length_that_no_video_has_takes_no_scene_with_it():
    run = timed_run("t", ["1110"] * 2)
    leave_open(run, "state", [task_id for task_id in run.tasks if task_id.endswith("8s")], "error")
    curve = memory_curve([run])
    assert (curve.halving.seconds, curve.halving.halved_by) == (4, None)
    assert curve.findings == [found.LengthsWithoutVerdict((8,))]


def test_with_no_progress_at_the_shortest_there_is_nothing_to_halve():
    curve = memory_curve([timed_run("t", ["0000", "0100"])])
    assert (len(curve.points), curve.halving, curve.findings) == (4, None, [found.NoProgressToHalve(1)])


def test_a_model_that_ignores_the_lengths_is_not_taken_to_remember():
    curve = memory_curve([measured_as(timed_run("t", ["1111"]), [1.2, 2.0, 2.1, None])])
    assert curve.findings == [
        found.LengthsNotFollowed((2, 4), (2.0, 2.1)),
        found.HidingsNotFound(1, 4),
        found.LengthsNotMade((4, 8), too_few_left=False),
    ]


@pytest.mark.parametrize(
    ("passes", "measured", "expected"),
    [
        ("1111", [None] * 4, None),  # it never hides
        ("1111", [1.5] * 4, None),  # it hides for as long as it likes
        ("1111", [1, 2, 2.2, 2.2], Halving(2, None, (2, None))),
        ("1110", [1, 2, 4, None], Halving(4, None, (4, None))),  # its videos end before the reveal
        ("1110", [1.5, 1.6, 4, 8], Halving(4, 8, (4, 8))),
        ("0110", [None, 2, 4, 8], Halving(4, 8, (4, 8))),
    ],
)
def test_the_half_way_length_rests_only_on_hidings_that_were_made(passes, measured, expected):
    curve = memory_curve([measured_as(timed_run("t", [passes] * 8), measured * 8)])
    assert (len(curve.points), curve.halving) == (4, expected)
    [left_out] = [each for each in curve.findings if each.kind == "lengths_not_made"]
    assert left_out.too_few_left == (expected is None)
    assert len(list(memory_blocks(curve))) > len(curve.findings)


def test_every_format_of_summarize_has_the_curve(tmp_path, capsys):
    seeds = [
        str(save(timed_run(name, [marks] * 6), tmp_path)) for name, marks in (("a", "1100"), ("b", "1100"))
    ]

    def summarized(form):
        assert main(["summarize", *seeds, f"--format={form}"]) == 0
        return capsys.readouterr().out

    curve = json.loads(summarized("json"))["memory_curve"]
    assert curve["halving"] == {"seconds": 2, "halved_by": 4, "ci95": [2, 4]}
    assert [(p["hidden_for"], p["hidden_seconds"], p["judged"]) for p in curve["points"][:1]] == [
        (1, 1.25, 12)
    ]
    rows = [
        row for row in csv.DictReader(io.StringIO(summarized("csv"))) if row["grouping"] == "memory_curve"
    ]
    assert [row["rate"] for row in rows[:4]] == ["1.0", "1.0", "0.0", "0.0"]
    assert (rows[4]["group"], rows[4]["hidden_for"], rows[4]["seconds_high"]) == (
        "at_least_half",
        "2.0",
        "4.0",
    )
    assert json.loads(summarized("rows-jsonl").splitlines()[0])["hidden_seconds"] == 1.25
    for form in ("table", "markdown"):
        text = " ".join(summarized(form).split())
        assert "95% interval 2 to 4 s" in text
        assert "descriptive" not in text


def test_an_ordinary_runs_curve_says_that_it_only_describes(tmp_path, capsys):
    assert main(["summarize", str(save(measured_as(simulated_run("a", task_ids(1)), [1, 5]), tmp_path))]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "descriptive" in text
    assert "estimate from pixels" in text
