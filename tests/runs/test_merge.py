import copy
import json

import pytest

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.digests import file_sha256
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.result import Result
from stevo_plugin.voting.store import Vote
from stevo_plugin.voting.usage import Usage
from tests.support.simulated_runs import judge_settings, lose_video, save, simulated_run, task_ids

IDS = task_ids(6)


def whole(ids=IDS):
    run = simulated_run("model", ids, failing=IDS[::3])
    lose_video(run, IDS[-1])
    run.active["state"].results[IDS[1]] = Result(CRITERIA["state"], error="blocked")
    run.tasks[IDS[2]].annotations = {"a": {"state_evol": True}}
    run.usage = run.latest_usage = Usage(calls=60, cost_usd=6.0)
    return run


def split(run, total):
    scenes = sorted({task.scene for task in run.tasks.values()})
    parts = [copy.deepcopy(run) for _ in range(total)]
    for index, part in enumerate(parts):
        part.shards = [f"{index + 1}/{total}"]
        part.usage = part.latest_usage = Usage(calls=60 // total, cost_usd=6 / total)
        for task in part.tasks.values():
            if task.scene not in scenes[index::total]:
                task.listed, task.video_sha256, task.annotations = False, None, {}
                for judging in part.judgings:
                    judging.results.pop(task.id, None)
    return parts


@pytest.fixture
def merge(stevo, tmp_path):
    def run(parts):
        folders = [save(part, tmp_path / f"machine{index}") for index, part in enumerate(parts)]
        code, _, err = stevo("merge", *folders, "--out", tmp_path / "merged/model")
        return code, err

    return run


@pytest.mark.parametrize(("total", "ids"), [(1, IDS), (2, IDS), (3, IDS[::-1]), (3, IDS[5:] + IDS[:5])])
def test_merged_shards_give_the_summary_of_one_run(merge, tmp_path, total, ids):
    single = save(whole(ids), tmp_path / "single")
    assert merge(split(whole(ids), total)[::-1])[0] == 0
    merged = tmp_path / "merged/model"
    assert (merged / "summary.json").read_text() == (single / "summary.json").read_text()
    assert len((merged / "results.jsonl").read_text().splitlines()) == 4 * len(IDS)


def test_reports_and_labels_come_along_and_the_result_can_be_gated(merge, stevo, tmp_path):
    files = {f"per_task/{IDS[0]}/se_report.json": 0, f"per_task/{IDS[2]}/earlier_labels/a-1.json": 1}
    for name, machine in files.items():
        path = tmp_path / f"machine{machine}/model" / name
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(name))
    merge(split(whole(), 2))
    merged = tmp_path / "merged/model"
    assert [json.loads((merged / name).read_text()) for name in files] == list(files)
    assert stevo("summarize", merged, "--min=coherence=0.9")[0] == 10
    assert stevo("summarize", merged, "--min=coherence=0.9", "--allow-missing=2")[0] == 0


def test_a_machine_may_hold_only_its_own_videos(merge, tmp_path):
    parts = split(whole(), 2)
    for part in parts:
        for task in part.tasks.values():
            task.missing = not task.listed
    merge(parts)
    assert [task.id for task in load_run(tmp_path / "merged/model").tasks.values() if task.missing] == IDS[
        -1:
    ]


def predict(parts):
    for part, task_id in zip(parts, (IDS[0], IDS[2]), strict=True):
        part.active["state"].results[task_id].prediction = "key"
        part.predictions["key"] = Vote({"expected_process": task_id}, "", "judge")


def relabel(parts):
    parts[0].tasks[IDS[2]].annotations = {"a": {"state_evol": False}}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda parts: parts.pop(), "Shard 2/2 is missing"),
        (lambda parts: parts.append(parts[0]), "Shard 1/2 is given more than once"),
        (lambda parts: setattr(parts[1], "shards", ["2/3"]), "different splits"),
        (lambda parts: parts[1].shards.clear(), "is not a shard"),
        (lambda parts: setattr(parts[1].active["control"], "settings", judge_settings(fps=2)), "judge fps"),
        (lambda parts: setattr(parts[1], "camera", True), "camera mode"),
        (lambda parts: parts[1].judgings.pop(), "only one has state"),
        (lambda parts: parts[1].tasks.pop(IDS[0]), f"only one expects {IDS[0]}"),
        (lambda parts: setattr(parts[1].tasks[IDS[0]], "digest", "edited"), "task content"),
        (lambda parts: setattr(parts[1].tasks[IDS[0]], "video_sha256", "other"), "held other files"),
        (
            lambda parts: (
                parts[1]
                .active["state"]
                .results.update({IDS[0]: Result(CRITERIA["state"], {"state_evol": True})})
            ),
            f"different state verdicts for {IDS[0]}",
        ),
        (predict, "different predicted processes"),
        (relabel, "different labels by a"),
    ],
)
def test_parts_that_do_not_fit_are_refused_and_nothing_is_written(merge, tmp_path, spoil, message):
    parts = split(whole(), 2)
    spoil(parts)
    code, err = merge(parts)
    assert (code, message in err) == (4, True), err
    assert not (tmp_path / "merged").exists()


@pytest.mark.parametrize(
    ("folders", "contents", "code"),
    [
        (("a/videos", "b/videos"), None, 0),
        (("a/veo", "a/sora"), None, 4),
        (("a/videos", "b/videos"), ("one", "another"), 4),
        (("a/here", "a/there"), ("one", "one"), 0),
    ],
)
def test_shards_of_different_models_are_refused(merge, tmp_path, folders, contents, code):
    parts = split(whole(), 2)
    for index, part in enumerate(parts):
        part.outputs = tmp_path / folders[index]
        video = part.tasks[IDS[0]].video = part.outputs / "first.mp4"
        if contents:
            part.outputs.mkdir(parents=True)
            video.write_text(contents[index])
    if contents:
        parts[0].tasks[IDS[0]].video_sha256 = file_sha256(parts[0].tasks[IDS[0]].video)
    assert merge(parts)[0] == code


def test_an_existing_run_is_never_overwritten(merge, tmp_path):
    folder = save(simulated_run("model", IDS), tmp_path / "merged")
    before = (folder / "summary.json").read_bytes()
    assert "already holds a run" in merge(split(whole(), 2))[1]
    assert (folder / "summary.json").read_bytes() == before
