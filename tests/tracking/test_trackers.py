"""With the real libraries, reading back their files. W&B is offline, and reports no errors to its makers."""

import json
import struct
import sys
from unittest.mock import MagicMock

import pytest

from stevo_plugin.digests import file_sha256
from tests.support.judge_server import KEY, good_verdict, reply_text
from tests.tracking.conftest import TASKS, THROUGH_THE_SDK, tensorboard_scalars

ICE, JUG = TASKS
WANDB_KEY = "5ec2e7" * 6 + "abcd"


@pytest.fixture
def offline_wandb(lab, monkeypatch, refusing_url):
    settings = {"MODE": "offline", "ERROR_REPORTING": "false", "BASE_URL": refusing_url, "API_KEY": WANDB_KEY}
    settings |= {f"{kind}_DIR": str(lab.path / "wandb_home") for kind in ("CACHE", "CONFIG", "DATA")}
    settings |= {"DIR": "", "PROJECT": "tests", "RUN_ID": "the-trainers"}
    for name, value in settings.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    import wandb

    yield wandb
    wandb.teardown()


def wandb_records(path):
    """The file is a LevelDB log: blocks of 32 KiB, in which each piece of a record has a 7-byte header."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, at, pieces = path.read_bytes(), 7, b""
    while at + 7 <= len(data):
        if (room := -at % 32768) and room < 7:
            at += room
            continue
        _, size, kind = struct.unpack_from("<IHB", data, at)
        pieces, at = pieces + data[at + 7 : at + 7 + size], at + 7 + size
        if kind in (1, 4):
            yield Record.FromString(pieces)
            pieces = b""


def wandb_history(lab):
    """Each W&B run's entries, oldest first."""
    sys.modules["wandb"].teardown()  # as at the end of a process: older versions flush only then
    runs = {}
    for path in sorted(lab.curve.glob("wandb/offline-run-*/*.wandb"), key=lambda path: path.stat().st_mtime):
        for record in wandb_records(path):
            if record.HasField("history"):
                entry = {
                    i.key or ".".join(i.nested_key): json.loads(i.value_json) for i in record.history.item
                }
                runs.setdefault(path.stem, []).append(entry | {"files": path.parent / "files"})
            elif record.HasField("metric") and record.metric.glob_name:
                assert record.metric.step_metric == "stevo_step"
    return list(runs.values())


def curves(lab):
    return [
        [(each["stevo_step"], each["stevo/state_progress"]) for each in run] for run in wandb_history(lab)
    ]


@THROUGH_THE_SDK
def test_wandb_gets_the_curve_with_its_failed_tasks_and_no_key(lab, offline_wandb):
    def respond(call):
        if lab.verdict(call) is not False:
            return good_verdict(call)
        return json.dumps(json.loads(reply_text(call, False)) | {"notes": f"Still frozen. {KEY}"})

    lab.server.respond = respond
    failing = lab.checkpoint("step200", failing=[ICE]) / f"{ICE}.mp4"
    assert lab.track("outputs", "--log=wandb") == 0
    assert "Logging to wandb failed" not in lab.text
    lab.checkpoint("step100", failing=TASKS)
    for _ in range(2):
        assert lab.track("outputs", "--log=wandb") == 0
    assert curves(lab) == [[(200, 0.5)], [(100, 0), (200, 0.5)]], "an offline run has the whole curve"

    entry = wandb_history(lab)[0][0]
    assert entry["stevo_ci95/state_progress_low"] == float(lab.rows()[200]["ci95_low"])
    table = json.loads((entry["files"] / entry["stevo/failed_tasks.path"]).read_text())
    [row] = [dict(zip(table["columns"], each, strict=True)) for each in table["data"]]
    assert (row["step"], row["task"], row["failed"]) == (200, ICE, "state")
    assert "Still frozen." in row["reasons"]
    files = [
        p for top in (lab.curve / "wandb", lab.path / "wandb_home") for p in top.rglob("*") if p.is_file()
    ]
    assert file_sha256(failing) in map(file_sha256, files)
    assert [p for p in files for key in (KEY, WANDB_KEY) if key.encode() in p.read_bytes()] == []

    lab.checkpoint("step200", videos="again")
    assert lab.track("outputs", "--log=wandb") == 0
    assert curves(lab)[2:] == [[(100, 0), (200, 1)]], "a changed point starts a new W&B run"


def test_what_the_trainer_left_in_the_environment_does_not_steer_the_run(lab, offline_wandb, monkeypatch):
    left = {"SWEEP_ID": "sweep", "SERVICE": "gone", "RESUME_FROM": "the-trainers?_step=3", "LAUNCH": "true"}
    left |= {"SWEEP_PARAM_PATH": "absent.yaml", "CONFIG_PATHS": "absent.yaml", "JOB_TYPE": "train"}
    for name, value in left.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    lab.checkpoint("step1", seed=0)
    assert lab.watch("outputs", "--log=wandb", actions=[lambda: lab.checkpoint("step2", seed=0)]) == 0
    assert curves(lab) == [[(1, 1), (2, 1)]]
    [path] = lab.curve.glob("wandb/offline-run-*/*.wandb")
    run = next(record.run for record in wandb_records(path) if record.HasField("run"))
    ours = json.loads((lab.curve / "wandb.json").read_text())["run_id"]
    assert (run.run_id, run.sweep_id, run.project, run.job_type) == (ours, "", "tests", "eval")


def test_an_online_run_is_resumed_with_only_the_new_steps(lab, monkeypatch):
    wandb = MagicMock()
    wandb.setup().settings.mode, wandb.init().offline = "online", False
    wandb.Video.return_value = None
    monkeypatch.setitem(sys.modules, "wandb", wandb)
    for step in (2, 1):
        lab.checkpoint(f"step{step}")
        assert lab.track("outputs", "--log=wandb") == 0
    assert len({call.kwargs["id"] for call in wandb.init.call_args_list[1:]}) == 1
    assert [call.args[0]["stevo_step"] for call in wandb.init().log.call_args_list] == [2, 1]


def test_tensorboard_points_that_come_in_order_are_appended_to_the_open_file(lab):
    lab.checkpoint("step1", failing=TASKS)
    lab.track("outputs", "--log=tensorboard:logs")
    [path] = (lab.path / "logs").iterdir()
    with path.open("rb") as held_by_tensorboard:
        read = held_by_tensorboard.read()
        lab.checkpoint("step2")
        lab.track("outputs", "--log=tensorboard:logs")
        assert read + held_by_tensorboard.read() == path.read_bytes() != read
    assert tensorboard_scalars(path.parent)["stevo/state_progress"] == [(1, 0), (2, 1)]
    path.write_bytes(path.read_bytes()[:-2])
    lab.checkpoint("step3")
    lab.track("outputs", "--log=tensorboard:logs")
    assert tensorboard_scalars(path.parent)["stevo/state_progress"] == [(1, 0), (2, 1), (3, 1)]


def test_tensorboard_holds_the_curve_in_order_and_each_step_once(lab):
    logs = lab.path / "logs"
    logs.mkdir()
    (trainers := logs / "events.out.tfevents.1.host").touch()
    lab.checkpoint("step200", failing=[ICE]), lab.checkpoint("step300", tasks=[ICE])
    assert lab.track("outputs", "--log=tensorboard:logs") == 10
    assert tensorboard_scalars(logs)["stevo/state_progress"] == [(200, 0.5)]
    (
        lab.checkpoint("step100", failing=TASKS),
        lab.checkpoint("step200", videos="again"),
        lab.checkpoint("step300"),
    )
    assert lab.track("outputs", "--log=tensorboard:logs") == 0
    files = sorted(logs.iterdir())
    assert lab.track("outputs", "--log=tensorboard:logs") == 0
    assert tensorboard_scalars(logs)["stevo/state_progress"] == [(100, 0), (200, 1), (300, 1)]
    assert sorted(logs.iterdir()) == files
    assert trainers in files


def test_a_failure_of_a_tracker_loses_nothing(lab, offline_wandb, monkeypatch):
    def refuse(**options):
        raise offline_wandb.errors.CommError(f"{WANDB_KEY} was refused")

    monkeypatch.setattr(offline_wandb, "init", refuse)
    (lab.path / "logs").touch()
    lab.checkpoint("step1"), lab.checkpoint("step2")
    assert lab.track("outputs", "--log=wandb", "--log=tensorboard:logs") == 0
    assert lab.points() == {1: 1, 2: 1}
    assert "Logging to wandb failed: CommError: [key] was refused" in lab.text
    assert "Logging to tensorboard failed" in lab.text
    assert not (lab.curve / "wandb.json").exists()
    (lab.path / "logs").unlink()
    assert (lab.track("outputs", "--log=tensorboard:logs"), lab.calls) == (0, [])
    assert tensorboard_scalars(lab.path / "logs")["stevo/state_progress"] == [(1, 1), (2, 1)]


@pytest.mark.parametrize(
    ("tracker", "message"),
    [
        ("wandb", "pip install 'pytest-stevo[wandb]'"),
        ("tensorboard:logs", "pip install 'pytest-stevo[tensorboard]'"),
        ("tensorboard", "wandb or tensorboard:DIR"),
    ],
)
def test_a_tracker_that_cannot_be_used_is_refused_before_any_call(lab, monkeypatch, tracker, message):
    monkeypatch.setitem(sys.modules, "wandb", None)
    monkeypatch.setitem(sys.modules, "tensorboardX", None)
    lab.checkpoint("step1")
    assert (lab.track("outputs", "--log", tracker), lab.calls) == (4, [])
    assert message in lab.text
