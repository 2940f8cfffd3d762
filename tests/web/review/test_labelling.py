import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from stevo_plugin.agreement.figures import run_agreement
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.extra import ExtraCriterion
from stevo_plugin.digests import file_sha256
from stevo_plugin.recording.editing import editing
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.labels import human_majority
from stevo_plugin.runs.result import Result
from stevo_plugin.scoring.table import AnswerTable
from tests.support.reference_runs import write_reference_run
from tests.support.samples import write_outputs, write_task, write_video
from tests.web.review.support import (
    GOOD,
    IDS,
    Annotator,
    app_of,
    judged_run,
    label_file,
    stored_label,
    video_of,
)


@pytest.fixture
def ana(folder):
    return Annotator(app_of(folder))


def mirror(folder, task_id):
    entries = json.loads((folder / "summary.json").read_text())["tasks"]
    return next(entry for entry in entries if entry["task_id"] == task_id).get("annotations", {})


def earlier_labels(folder, task_id):
    return [json.loads(path.read_text()) for path in folder.glob(f"per_task/{task_id}/earlier_labels/*.json")]


def test_answers_go_to_the_references_file_and_the_summary_tied_to_the_video(folder, ana):
    ana.answer(ana.open(0), **GOOD)
    origin = {"video_sha256": file_sha256(video_of(folder, IDS[0])), "queue": "random", "seed": 0}
    names = {"annotator": "ana", "task_id": IDS[0], "format_version": 1}
    assert stored_label(folder, IDS[0]) == names | GOOD | origin
    assert mirror(folder, IDS[0]) == {"ana": GOOD | origin | {"control_success": True, "task_success": True}}
    assert ana.done() == [True, False, False, False]


def test_a_cleared_answer_is_cleared_on_disk(folder, ana):
    item = ana.open(0)
    ana.answer(item, **GOOD)
    ana.answer(item, state_evol=None)
    assert "state_evol" not in stored_label(folder, IDS[0])
    assert not {"state_evol", "task_success"} & mirror(folder, IDS[0])["ana"].keys()
    ana.answer(item, **dict.fromkeys(GOOD))
    assert (mirror(folder, IDS[0]), human_majority(load_run(folder))) == ({}, {})


def test_what_was_not_requested_is_not_asked_and_is_true(tmp_path):
    folder = judged_run(tmp_path, trigger="none", protocol="physics")
    ana = Annotator(app_of(folder))
    item = ana.open(0)
    assert [each["name"] for each in item["questions"]] == [
        "occlusion_done",
        "physical_inaccuracy",
        "state_evol",
    ]
    assert ana.answer(item, state_evol=False).json()["answers"] == {
        "state_evol": False,
        "trigger_applied": True,
    }
    assert ana.answer(item, state_evol=None).json()["answers"] == {}


def test_a_new_video_goes_back_in_the_queue_and_the_old_label_is_kept(folder, ana):
    seen = ana.open(0)
    ana.answer(seen, **GOOD)
    old = stored_label(folder, IDS[0])
    write_video(video_of(folder, IDS[0]), seed="new")
    assert ana.answer(seen, state_evol=False).status_code == 409
    assert (ana.done()[0], ana.open(0)["answers"]) == (False, {})
    ana.answer(ana.open(0), coherence=False)
    assert earlier_labels(folder, IDS[0]) == [old]
    assert "state_evol" not in stored_label(folder, IDS[0])
    # The verdicts are still those of the old video, so the new label must not be held against them.
    assert run_agreement(load_run(folder))["labels"]["outdated"] == 1


def test_two_people_on_two_servers_and_a_judge_lose_nothing(folder):
    def label(name):
        person = Annotator(app_of(folder), name)
        return [person.answer(person.open(position), **GOOD).status_code for position in range(4)]

    def judge():
        for task_id in IDS:
            with editing(folder) as run:
                run.active["state"].results[task_id] = Result(CRITERIA["state"], {"state_evol": False})

    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(label, "ana"), pool.submit(judge), pool.submit(label, "ben")]
    assert [job.result() for job in jobs] == [[200] * 4, None, [200] * 4]
    assert AnswerTable([load_run(folder)]).seeds[0].values("state_progress") == dict.fromkeys(IDS, False)
    assert [set(mirror(folder, task_id)) for task_id in IDS] == [{"ana", "ben"}] * 4


def test_a_label_survives_a_summary_that_cannot_be_written(folder, ana, capsys, monkeypatch):
    item = ana.open(0)
    (folder / ".summary.lock").mkdir()
    monkeypatch.setattr("stevo_plugin.recording.editing._LOCK_WAIT", 0)
    response = ana.answer(item, state_evol=False)
    assert (response.status_code, folder.name in response.text) == (500, False)
    assert str(folder) in capsys.readouterr().err
    assert human_majority(load_run(folder)) == {IDS[0]: {"state_evol": False}}


def test_one_name_in_two_cases_is_one_person(folder, ana):
    ana.answer(ana.open(0), **GOOD)
    assert Annotator(app_of(folder), " ANA ").done()[0]


@pytest.mark.parametrize(("version", "plausibility"), [("A", "artifact"), ("B", "physical_inaccuracy")])
def test_the_references_folders_are_labelled_without_losing_anything(tmp_path, version, plausibility):
    verdicts = {"occlusion_done": True, "trigger_applied": True, plausibility: False, "state_evol": True}
    labels = {"ice": {"ana": {"state_evol": False}, "ben": {"state_evol": True}}}
    folder = write_reference_run(
        tmp_path / "runs/run", {"ice": verdicts}, version=version, annotations=labels
    )
    write_outputs(tmp_path / "outputs/run", ["ice"])
    write_task(tmp_path / "tasks", "ice", trigger="A push.")
    ana = Annotator(app_of(tmp_path / "runs", tasks=load_tasks(tmp_path / "tasks")))
    item = ana.open(0)
    assert item["answers"] == {"state_evol": False}
    assert "A push." in [question["request"] for question in item["questions"]]
    assert [ana.http.get(item[kind]).status_code for kind in ("video", "frame")] == [200, 200]
    ana.answer(item, **{plausibility: True})
    run = load_run(folder)
    assert run.verdicts("ice") == verdicts
    assert run.tasks["ice"].annotations["ben"] == {"state_evol": True}
    assert stored_label(folder, "ice").items() >= {"state_evol": False, plausibility: True}.items()
    assert [label["state_evol"] for label in earlier_labels(folder, "ice")] == [False]


def test_an_answer_that_the_page_does_not_show_cannot_be_confirmed_into_the_sample(tmp_path):
    folder = judged_run(tmp_path, trigger="none")
    label_file(folder, IDS[0]).write_text(json.dumps(GOOD | {"trigger_applied": False}))
    ana = Annotator(app_of(folder))
    ana.answer(ana.open(0))
    assert stored_label(folder, IDS[0])["trigger_applied"] is True
    assert [label["trigger_applied"] for label in earlier_labels(folder, IDS[0])] == [False]


def test_a_label_that_names_no_video_is_not_offered_for_one_that_replaced_the_runs(folder, ana):
    label_file(folder, IDS[0]).write_text(json.dumps(GOOD))
    assert ana.open(0)["answers"] == GOOD
    write_video(video_of(folder, IDS[0]), seed="new")
    assert ana.open(0)["answers"] == {}


@pytest.mark.parametrize(
    "name", ["O\u2019Brien", "علی\u200cپور", "ジョン・スミス", "प्रिया", "สมศักดิ์", "Zoe\u0308"]
)
def test_one_name_as_two_keyboards_type_it_is_one_person(ana, name):
    first = Annotator(ana.http.app, name)
    first.answer(first.open(0), **GOOD)
    assert Annotator(ana.http.app, name.replace("\u2019", "'").replace("e\u0308", "ë")).done()[0]


def test_a_users_own_answer_is_stored_mirrored_and_kept_when_the_criterion_goes(folder, ana):
    with editing(folder) as run:
        run.extra_criteria["same_object"] = ExtraCriterion("Is it the same object?")
    ana.answer(ana.open(0), **GOOD)
    assert not ana.done()[0]
    ana.answer(ana.open(0), same_object=False)
    assert ana.done()[0]
    assert mirror(folder, IDS[0])["ana"].items() >= {"same_object": False, "task_success": True}.items()
    assert human_majority(load_run(folder))[IDS[0]]["same_object"] is False
    with editing(folder) as run:
        run.extra_criteria.clear()
    ana.answer(ana.open(0), coherence=False)
    assert (ana.done()[0], stored_label(folder, IDS[0])["same_object"]) == (True, False)
