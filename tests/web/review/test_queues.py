from stevo_plugin.agreement.figures import run_agreement
from stevo_plugin.recording.editing import editing
from stevo_plugin.runs.folder import load_run
from stevo_plugin.voting.ensemble import Tally
from stevo_plugin.web.review.catalog import Catalog
from tests.web.review.support import (
    GOOD,
    IDS,
    SPLIT_ID,
    Annotator,
    app_of,
    in_order,
    judged_run,
    stored_label,
)


def order(*paths, **options):
    return [item.task.id for item in Catalog(paths, {}, **options).items()]


def sample_size(folder):
    entry = run_agreement(load_run(folder))["corrected"]["state_progress"]
    return entry["labelled"], entry["skipped"]


def test_the_seed_sets_the_order_and_runs_share_it(tmp_path, folder):
    assert order(folder) == IDS
    assert order(folder, seed=1) == order(folder, seed=1) != IDS
    judged_run(tmp_path, "other")
    assert order(tmp_path / "runs", folder) == [task_id for task_id in IDS for _ in range(2)]


def test_the_order_never_changes_since_stored_labels_name_only_their_seed():
    assert "".join(in_order("abcdefgh", seed=7)) == "gfhdbeca"


def test_baselines_can_be_left_out(tmp_path):
    folder = judged_run(tmp_path, ids=["ice_00", "ice_curtain"])
    assert order(folder, exclude_baseline=True) == ["ice_curtain"]


def test_the_split_queue_follows_a_judge_at_work(folder):
    ana = Annotator(app_of(folder))
    ids = [entry["id"] for entry in ana.queue()]
    assert [entry["id"] for entry in ana.queue("split")] == [ids[1]]
    with editing(folder) as run:
        run.active["artifact"].results[IDS[3]].tallies["artifact"] = Tally(1, 3, 3)
    assert [entry["id"] for entry in ana.queue("split")] == [ids[1], ids[3]]


def test_a_split_label_joins_the_sample_only_when_confirmed_in_the_random_queue(folder):
    ana = Annotator(app_of(folder))
    ana.answer(ana.open(0, "split"), "split", **GOOD)
    for position in (0, 2):
        ana.answer(ana.open(position), **GOOD)
    assert (ana.done("split"), ana.done()) == ([True], [True, False, True, False])
    assert sample_size(folder) == (2, 1)
    ana.answer(ana.open(1))
    assert sample_size(folder) == (3, 0)


def test_the_split_queue_cannot_change_a_label_of_the_sample(folder):
    ana = Annotator(app_of(folder))
    item = ana.open(0, "split")
    ana.answer(item, "random", **GOOD)
    assert ana.queue("split") == []
    assert ana.answer(item, "split", state_evol=False).status_code == 409
    assert stored_label(folder, SPLIT_ID)["state_evol"] is True
