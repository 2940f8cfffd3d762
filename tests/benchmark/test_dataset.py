import json
import shutil

import pytest
from huggingface_hub import __version__, constants, snapshot_download

from stevo_plugin.benchmark.dataset import RECORD_NAME, REPOSITORY, dataset_revision, ensure_tasks
from stevo_plugin.benchmark.findings import TasksEdited
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.cli.main import main
from stevo_plugin.errors import SetupError
from stevo_plugin.evaluation.job import load_job
from stevo_plugin.evaluation.settings import read_settings
from tests.support.hub_server import hub_server
from tests.support.samples import write_outputs, write_task

TASK = "set/ice/ice.yaml"
FRAME = "set/ice/ice_init_frame.png"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    for task_id in ("fuse", "ice"):
        write_task(tmp_path / "source" / "set", task_id)
    with hub_server(tmp_path / "source") as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        # The client read these settings when it was imported.
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield hub


@pytest.fixture
def root(tmp_path):
    return tmp_path / "tasks"


def fetch(root, *options):
    return main(["fetch", "--tasks", str(root), *options])


def test_a_first_run_downloads_and_a_second_needs_no_hub(hub, root):
    ensure_tasks(root, download=True)
    hub.status = 401
    ensure_tasks(root, download=True)
    assert list(load_tasks(root)) == ["fuse", "ice"]
    assert dataset_revision(root) == hub.head
    assert sorted(hub.downloads) == sorted(hub.commits[hub.head])


def test_a_half_finished_download_is_refused_then_resumed_at_its_own_revision(hub, root):
    first = hub.head
    hub.refused.add(FRAME)
    assert fetch(root, "--workers=1") == 4
    with pytest.raises(SetupError, match=r"half-finished.*stevo fetch"):
        ensure_tasks(root, download=False)
    hub.refused.clear()
    hub.publish({"set/new/new.yaml": b"prompts: {video_WM: x}"})
    ensure_tasks(root, download=True)
    assert dataset_revision(root) == first
    assert sorted(hub.downloads) == sorted(hub.commits[first])


@pytest.mark.parametrize("name", [TASK, FRAME])
def test_wrong_bytes_of_the_right_size_are_fetched_again(hub, root, name):
    hub.garbled[name] = 1
    ensure_tasks(root, download=True)
    assert (root / name).read_bytes() == hub.commits[hub.head][name]


def test_bytes_that_stay_wrong_are_never_used(hub, root):
    hub.garbled[TASK] = 9
    with pytest.raises(SetupError, match=r"does not match.*ice\.yaml"):
        ensure_tasks(root, download=True)
    with pytest.raises(SetupError, match="half-finished"):
        ensure_tasks(root, download=False)


def test_an_edited_folder_is_used_as_it_is_and_fetch_keeps_the_edit(hub, root, capsys):
    assert fetch(root) == 0
    assert f"2 tasks in {root}, revision {hub.head}" in capsys.readouterr().out
    (root / TASK).write_text("edited")
    ensure_tasks(root, download=True)
    assert (root / TASK).read_text() == "edited"
    assert fetch(root) == 0
    assert (root / TASK).read_bytes() == hub.commits[hub.head][TASK]
    assert [path.read_text() for path in root.glob(f".replaced/*/{TASK}")] == ["edited"]


@pytest.mark.skipif(int(__version__.partition(".")[0]) < 2, reason="older clients may keep no listing")
@pytest.mark.parametrize("in_cache", [False, True])
def test_the_hub_clients_own_listing_shows_missing_files(hub, root, in_cache):
    place = {"cache_dir" if in_cache else "local_dir": root}
    root = root / snapshot_download(REPOSITORY, repo_type="dataset", endpoint=hub.url, **place)
    ensure_tasks(root, download=False)
    assert (dataset_revision(root), list(load_tasks(root))) == (hub.head, ["fuse", "ice"])
    shutil.rmtree(root / "set" / "ice")
    with pytest.raises(SetupError, match=r"incomplete.*ice\.yaml"):
        ensure_tasks(root, download=False)


@pytest.mark.parametrize("name", [TASK, FRAME])
@pytest.mark.parametrize("absent", [".cache", RECORD_NAME])
def test_a_job_finds_an_edited_task_by_our_record_or_the_hubs_listing(hub, root, tmp_path, name, absent):
    ensure_tasks(root, download=True)
    (root / absent).rename(tmp_path / "elsewhere")
    if dataset_revision(root) is None:
        pytest.skip("older clients may keep no listing")
    write_task(root, "mine")
    outputs = write_outputs(tmp_path / "outputs", ["ice"])
    settings = read_settings({"outputs": [outputs], "tasks": root})
    assert load_job(settings).targets[0].submission.findings == ()
    with (root / name).open("ab") as file:
        file.write(b"\n# changed")
    assert load_job(settings).targets[0].submission.findings == (TasksEdited(("ice",)),)


def test_two_revisions_never_mix(hub, root, capsys):
    assert fetch(root) == 0
    hub.publish({})
    assert fetch(root, "--revision=main") == 4
    assert "must not mix" in capsys.readouterr().err
    assert fetch(root, "--revision=nothing") == 4
    assert "no such revision" in capsys.readouterr().err


@pytest.mark.parametrize(("status", "fix"), [(401, "HF_TOKEN"), (429, "--workers"), (404, "HF_ENDPOINT")])
def test_a_refusal_names_the_fix_and_leaves_no_folder(hub, root, status, fix):
    hub.status = status
    with pytest.raises(SetupError, match=f"HTTP {status}.*{fix}"):
        ensure_tasks(root, download=True)
    assert not root.exists()


def test_an_unreachable_hub_is_one_message(hub, root, monkeypatch, refusing_url):
    monkeypatch.setenv("HF_ENDPOINT", refusing_url)
    with pytest.raises(SetupError, match=r"Cannot download.*network.*--stevo-tasks"):
        ensure_tasks(root, download=True)


def test_a_listing_cannot_name_a_file_outside_the_folder(hub, root):
    hub.publish({"../outside.yaml": b"x"})
    with pytest.raises(SetupError, match="outside the dataset"):
        ensure_tasks(root, download=True)


def test_only_the_default_folder_is_downloaded(root):
    with pytest.raises(SetupError, match="does not exist"):
        ensure_tasks(root, download=False)


def test_a_users_own_folder_is_left_alone(root):
    write_task(root, "mine")
    ensure_tasks(root, download=True)
    assert (list(root.iterdir()), dataset_revision(root)) == ([root / "mine"], None)


def test_a_newer_record_is_refused(root):
    write_task(root, "mine")
    (root / RECORD_NAME).write_text(json.dumps({"schema_version": 2}))
    with pytest.raises(SetupError, match="newer than"):
        ensure_tasks(root, download=True)
