"""One budget and one overwrite for all the checkpoints of a command."""

import shutil

from stevo_plugin.api import evaluate
from stevo_plugin.judges.interface import DailyQuota
from stevo_plugin.voting.usage import Budget
from tests.support.judge_server import Fault
from tests.tracking.conftest import CALLS, TASKS, THROUGH_THE_SDK


@THROUGH_THE_SDK
def test_calls_that_drop_count_against_the_budget_of_later_checkpoints(lab, monkeypatch):
    for step in range(1, 5):
        lab.checkpoint(f"step{step}", seed=0)
    charges, charge = [], Budget.charge
    monkeypatch.setattr(Budget, "charge", lambda budget, cost: (charges.append(cost), charge(budget, cost)))
    lab.server.respond = lambda call: Fault.drop if len(lab.server.calls) % 2 else lab.verdict(call)
    assert lab.track("outputs", "--budget=0.2", "--concurrency=1") == 10
    assert lab.points()[1] == 1
    assert len(charges) == len(lab.calls)
    assert 0.15 < sum(charges) <= 0.2
    assert "The budget of $0.20 allows no further call" in lab.text


def test_overwrite_votes_afresh_on_the_checkpoints_that_are_named(lab):
    lab.checkpoint("step1"), lab.checkpoint("step2")
    lab.track("outputs")
    lab.server.respond = lambda call: False
    assert (lab.track("outputs/step2", "--overwrite", "--estimate"), lab.calls) == (0, [])
    assert f"{CALLS} to " in lab.text
    assert (lab.track("outputs/step2", "--overwrite"), lab.points(), len(lab.calls)) == (
        0,
        {1: 1, 2: 0},
        CALLS,
    )
    assert (lab.track("outputs"), lab.calls) == (0, [])
    assert (lab.watch("outputs", "--overwrite", "--poll=700", actions=[lambda: None] * 2)) == 0
    assert (lab.points(), len(lab.calls)) == ({1: 0, 2: 0}, 2 * CALLS)


def spend_the_quota_after(lab, calls):
    last, spent = len(lab.server.calls) + calls, DailyQuota("The day's quota is spent.")
    lab.server.respond = lambda call: spent if len(lab.server.calls) > last else False


def test_an_overwrite_that_stops_leaves_gaps_and_is_finished_without_paying_twice(lab):
    for step in (1, 2, 3):
        lab.checkpoint(f"step{step}")
    lab.track("outputs")
    for resume in (["--overwrite"], []):
        spend_the_quota_after(lab, CALLS + 1)
        assert lab.track("outputs", "--overwrite", "--concurrency=1") == 10
        assert lab.points() == {1: 0, 2: "failed", 3: "waiting"}
        lab.server.respond = lambda call: False
        assert (lab.track("outputs", *resume), lab.points()) == (0, {1: 0, 2: 0, 3: 0})
        assert len(lab.calls) == 2 * CALLS - 1


def test_checkpoints_that_share_their_videos_both_end_on_the_last_votes(lab):
    lab.checkpoint("step1"), lab.checkpoint("step2", videos="step1")
    lab.track("outputs")
    lab.server.respond = lambda call: False
    assert (lab.track("outputs", "--overwrite"), lab.points()) == (0, {1: 0, 2: 0})


def test_a_point_whose_votes_were_overwritten_elsewhere_is_stale_until_it_takes_the_new_ones(lab):
    folders = [lab.checkpoint(f"step{step}") for step in (1, 2, 3)]
    lab.track("outputs")
    lab.server.respond = lambda call: False
    for folder in folders[:2]:
        evaluate(folder, run_name=f"alone-{folder.name}", criteria="state", overwrite=True)
    shutil.rmtree(folders[0])
    assert (lab.track("outputs/step3"), lab.points()) == (10, {1: "stale", 2: "stale", 3: 1})
    assert lab.rows()[2]["reason"].startswith(f"The votes of {len(TASKS)} of {len(TASKS)} items")
    assert (lab.track("outputs"), lab.points(), lab.calls) == (10, {1: "stale", 2: 0, 3: 1}, [])


def test_a_watch_notices_an_overwrite(lab):
    folder = lab.checkpoint("step1", seed=0)

    def overwrite():
        lab.server.respond = lambda call: False
        evaluate(folder, run_name="alone", criteria="state", overwrite=True)

    assert (lab.watch("outputs", actions=[overwrite]), lab.points()) == (0, {1: 0})
