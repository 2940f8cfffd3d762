"""Ordinary files, from the command line to the judge's wire."""

import json

import pytest
from huggingface_hub import constants

from tests.support.hub_server import hub_server
from tests.video.clips import write_clip, write_gif

NAMES = {"ice_cardboard": "[1] é.gif", "ice_curtain": "氷 (2).webm", "jug_lightoff": "sub\\ü [x].mkv"}


@pytest.mark.parametrize("judge", ["gemini:m", "vertex:m", "openai:m", "screen"])
def test_odd_names_and_formats_in_a_linked_read_only_folder_are_judged(project, judge):
    folder = project.path / "résultats [v2]"
    (folder / "sub").mkdir(parents=True)
    write_gif(folder / "[1] é.gif")
    write_clip(folder / "氷 (2).webm", "libvpx-vp9", size=(97, 65))
    write_clip(folder / "sub/ü [x].mkv", pixels="yuv420p10le")
    (folder / "carte [é].json").write_text(json.dumps(NAMES, ensure_ascii=False), encoding="utf-16")
    before = sorted(folder.rglob("*"))
    folder.chmod(0o555)
    (project.path / "latest [é]").symlink_to(folder)

    result = project.judge(f"--stevo-judge={judge}", "--stevo-allow-failures", outputs="latest [é]")

    assert result.ret == 0, result.text
    assert all(task["coherence"] is not None for task in project.summary("carte [é]")["tasks"])
    assert sorted(folder.rglob("*")) == before


def test_a_first_run_downloads_the_tasks_and_never_judges_half_of_them(project, tmp_path, monkeypatch):
    source = project.tasks.rename(tmp_path / "source")
    options = ["--stevo-judge=screen", "--stevo-criteria=coherence"]
    # The client read these settings when it was imported.
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    with hub_server(source) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        hub.refused = {"ice_curtain/ice_curtain.yaml"}
        broken = project.judge(*options)
        assert (broken.ret, project.run_folder.exists()) == (4, False)
        assert "HTTP 403" in str(broken.stderr)
        hub.refused = set()
        assert project.judge(*options).ret == 0

    assert len(hub.downloads) == len(set(hub.downloads)) == 6
    assert project.summary()["coverage"]["tasks_judged"] == 3
    assert hub.head in json.dumps(project.summary())
