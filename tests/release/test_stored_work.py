"""Labels, generated videos, a calibration, prices and the dataset record that release 0.1.0 stored."""

import re
import shutil
from pathlib import Path

import pytest
import uvicorn
from starlette.testclient import TestClient

from tests.release.stored import (
    STORED,
    assert_file_holds,
    assert_holds,
    assert_run_holds,
    assert_same_votes,
    read,
    restore,
    run_pytest,
    stevo,
    stored_files,
)

pytestmark = pytest.mark.usefixtures("project")
GENERATE = "generate --config=models.yaml --models=served --run_name=try"


def test_labels_give_the_same_agreement():
    restore("runs/flat")
    assert stevo("agreement runs/flat --json=new.json") == 0
    new, old = read("new.json"), read("agreement.json")
    assert_holds(new, old)


def test_the_review_routes_show_old_labels_and_add_to_them(monkeypatch):
    restore("runs/flat")
    apps = []
    monkeypatch.setattr(uvicorn.Server, "run", lambda server, *_, **__: apps.append(server.config.app))
    assert stevo("review runs/flat --port=0") == 0
    http = TestClient(apps[0], base_url="http://127.0.0.1:7860")

    def get(route):
        return http.get(route, params={"annotator": "rater1"}).raise_for_status()

    assets = re.findall(r'(?:href|src)="/?(static/[^"]+)"', get("/").text)
    assert assets
    for route in ["theme.css", *assets]:
        get(f"/{route}")
    queues = get("/api/queues").json()["queues"]
    assert [entry["done"] for entry in queues["random"]] == [True] * 3 + [False] * 4
    assert queues["split"]
    item = get(f"/api/items/{queues['random'][0]['id']}").json()
    assert item.keys() >= {"id", "version", "video", "times", "frame", "prompt", "intended", "questions"}
    assert item["answers"]["state_evol"] is item["done"]["random"] is True
    for kind in ("video", "frame"):
        assert get(f"/media/{item['id']}/{item['version']}/{kind}").content

    change = {"annotator": "new", "queue": "random", "version": item["version"]}
    saved = http.post(f"/api/items/{item['id']}/answers", json={**change, "answers": {"coherence": False}})
    assert saved.json()["answers"]["coherence"] is False
    (label,) = Path("runs/flat/per_task").glob("*/human_new_report.json")
    assert read(label)["coherence"] is False
    assert_run_holds("flat")


@pytest.mark.parametrize("records", ["kept", "deleted"])
def test_generation_resumes_with_no_work(records, monkeypatch):
    restore("outputs/served_try")
    monkeypatch.setenv("VIDEO_KEY", "unused-key")
    files = stored_files("outputs/served_try/**/*.json*")
    if records == "deleted":  # the manifest is enough for finished videos
        shutil.rmtree("outputs/served_try/.generation")
        files = [path for path in files if ".generation" not in path.parts]
    assert stevo(f"{GENERATE} --pattern=ice*") == 0
    for path in files:
        assert_file_holds(path)
    for path in stored_files("outputs/served_try/*.mp4"):
        assert path.read_bytes() == (STORED / path).read_bytes()


def test_the_manifest_still_tells_when_a_setting_has_changed(monkeypatch):
    restore("outputs/served_try")
    monkeypatch.setenv("VIDEO_KEY", "unused-key")
    models = Path("models.yaml")
    models.write_text(models.read_text().replace("seconds: 3", "seconds: 4"))
    assert stevo(f"{GENERATE} --pattern=ice*") == 4
    assert stevo(f"{GENERATE} --pattern=ice* --keep-existing") == 0


@pytest.mark.usefixtures("no_pytest_subprocess")
def test_a_repeated_calibration_pays_nothing():
    restore("calibration")
    options = "--clips=clip.mp4 --criteria=coherence --ensemble-size=1 --dir=calibration --json=new.json"
    assert stevo(f"calibrate --judge=openai:Qwen/Qwen3-VL-8B-Instruct {options}") == 0
    assert_holds(read("new.json"), read(STORED / "calibration/calibration.json"), but=("run", "this_call"))
    assert_same_votes("calibration/.votes")


def test_a_prices_file_prices_its_judge(capsys):
    judge = "--stevo-judge=openai:Qwen/Qwen3-VL-8B-Instruct"
    arguments = ["--stevo-outputs=outputs/v2", "--stevo-pattern=ice*", judge, "--stevo-estimate"]
    for prices in ([], ["--stevo-prices=prices.yaml"]):
        assert run_pytest(*arguments, *prices).exit_code == 0
        assert bool(re.search(r"\$0\.\d*[1-9]", capsys.readouterr().out)) == bool(prices)


def test_the_dataset_record_still_tells_a_half_finished_download():
    shutil.copytree("benchmark/tasks", "copy")
    record = Path("copy/.stevo-dataset.json")
    record.write_text(record.read_text().replace("true", "false"))
    assert stevo("check outputs/v2 --tasks=copy") == 4
