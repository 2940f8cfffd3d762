"""`stevo compare` beside the published rows."""

import csv
import io
import json
from dataclasses import replace

import pytest

from stevo_plugin.benchmark.findings import TasksEdited
from stevo_plugin.benchmark.task import base_id
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.errors import ExitCode
from stevo_plugin.scoring.paper_settings import PAPER_MODEL, departures_from_paper
from stevo_plugin.scoring.released_tasks import is_of_released_tasks
from stevo_plugin.voting.store import Vote
from tests.support.samples import real_data
from tests.support.simulated_runs import (
    judge_settings,
    leave_open,
    lose_video,
    save,
    simulated_run,
    take_sample,
    task_ids,
)

IDS = task_ids(111)[:221]
SCENES = [f"scene{number}x" for number in range(85)]
COMMIT = "abc1234" + "0" * 33


def as_in_the_paper(name, passing, ids=IDS, *, model=PAPER_MODEL, size=3, protocol="paper"):
    settings = judge_settings(model, size=size) | {"prompts": "authors"}
    run = simulated_run(name, ids, failing=ids[passing:], settings=settings, protocol=protocol)
    run.dataset_revision, run.camera = "1" * 40, ids is SCENES
    for judging in run.judgings:
        judging.settings["ensemble_mode"] = CRITERIA[judging.criterion].mode
        judging.commit = COMMIT
    return run


def test_the_released_tasks_are_known_by_their_ids():
    with real_data("dataset_index.tsv").open() as index:
        ids = [row["id"] for row in csv.DictReader(index, delimiter="\t")]
    assert is_of_released_tasks(simulated_run("text", ids[::-1]))
    assert not is_of_released_tasks(simulated_run("renamed", ["mine", *ids[1:]]))
    one_of_each_scene = {base_id(task_id): task_id for task_id in ids}
    for keys in (list(one_of_each_scene), list(one_of_each_scene.values())):
        assert is_of_released_tasks(replace(simulated_run("camera", keys), camera=True))
        assert not is_of_released_tasks(simulated_run("text", keys))


def test_a_download_is_of_the_released_tasks_unless_some_were_added():
    assert is_of_released_tasks(take_sample(as_in_the_paper("sample", 0), IDS[:9]))
    assert not is_of_released_tasks(as_in_the_paper("more", 0, [*IDS, "mine"]))
    assert not is_of_released_tasks(simulated_run("own", IDS))


def with_prediction_by(run, judge):
    run.predictions["key"] = Vote({"expected_process": "It melts."}, "", judge, None, None)
    run.active["state"].results[IDS[0]].prediction = "key"


CHANGES = {
    "tasks": lambda run: setattr(run, "dataset_revision", None),
    "edited_tasks": lambda run: run.input_findings.append(TasksEdited((IDS[0],))),
    "camera_tasks": lambda run: setattr(run, "camera", True),
    "generation_prompts": lambda run: setattr(run, "generator", {"benchmark_prompts": False}),
    "sample": lambda run: take_sample(run, IDS[:20]),
    "unfinished": lambda run: leave_open(run, "state", IDS[:1], "pending"),
    "incomplete": lambda run: lose_video(run, IDS[0]),
    "imported": lambda run: setattr(run.active["state"].results[IDS[0]], "imported", True),
    "prompts": lambda run: [judging.settings.pop("prompts") for judging in run.judgings],
    "edited_prompts": lambda run: setattr(run.active["state"], "commit", f"{COMMIT}-dirty"),
    "predictions": lambda run: with_prediction_by(run, "openai:other"),
    "mode": lambda run: run.active["coherence"].settings.update(ensemble_mode="majority"),
    "doubtful": lambda run: setattr(run.active["state"].results[IDS[0]], "warning", "Too few tokens."),
}


@pytest.mark.parametrize("kind", CHANGES)
def test_one_seed_that_differs_sets_a_model_apart(kind):
    seeds = [as_in_the_paper("first", 5), as_in_the_paper("second", 5)]
    with_prediction_by(seeds[0], f"gemini:{PAPER_MODEL}")
    assert departures_from_paper(seeds) == []
    CHANGES[kind](seeds[1])
    assert [each.kind for each in departures_from_paper(seeds)] == [kind]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    runs = [
        as_in_the_paper("mine_1", 18),
        as_in_the_paper("turner", 3, SCENES),
        as_in_the_paper("cheap", 100, model="flash", size=1, protocol="physics"),
    ]
    return [save(run, tmp_path_factory.mktemp("runs")) for run in runs]


def test_runs_judged_as_in_the_paper_are_ranked_among_their_kind_with_no_test(stevo, folders):
    board = json.loads(stevo("compare", *folders, "--format=json")[1])
    published = board["published"]
    ranks = {each["model"]: each["rank"] for each in published["ranking"]}
    # 18 of 221 is Sora's 8.1%.
    assert [ranks[name] for name in ("Veo 3", "Sora 2 Pro", "mine_1", "WAN 2.2")] == [1, 2, 2, 4]
    assert (ranks["turner"], ranks["Genie 3"]) == (1, 2)
    assert not {"cheap", "MiniMax-H3"} & ranks.keys()
    [apart] = published["set_apart"]
    assert [each["kind"] for each in apart["departures"]] == ["protocol", "judge", "votes"]
    assert board["differences"] == []
    rows = csv.DictReader(io.StringIO(stevo("compare", folders[0], "--format=csv")[1]))
    assert [row["rank"] for row in rows if row["kind"] == "among_published" and row["rank"]] == ["2"]
    assert "2. mine_1" in stevo("compare", folders[0])[1]


def test_latex_has_the_papers_columns_and_says_what_sets_a_run_apart(stevo, folders):
    latex = stevo("compare", *folders, "--format=latex", "--published")[1]
    assert r"Model & Success & Progress & Physics & Coherence & Observation & Action \\" in latex
    assert r"1. Veo 3 (a) & 8.7 & 17.4 & 82.6 & 66.5 & 81.6 & 88.0 \\" in latex
    assert r"{2. \textbf{mine\_1}} & 8.1 & 8.1 & 100.0" in latex
    caption, _, body = latex.partition(r"\toprule")
    for said in ("commit abc1234", "2603.13215", "2610.30717", "cheap (the physics", "flash", "1 vote"):
        assert said in caption
    assert body.index("GEN3C") < body.index("MiniMax-H3 (b)") < body.index("set apart") < body.index("cheap")
    assert "Veo" not in stevo("compare", folders[0], "--format=latex")[1]


def test_no_figures_by_category_are_published(stevo, folders):
    assert stevo("compare", folders[1], "--published", "--by=category")[0] == ExitCode.USAGE
