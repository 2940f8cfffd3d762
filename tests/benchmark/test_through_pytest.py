"""Ordinary files, from the command line to the judge's wire."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.hub_server import hub_server
from tests.support.project import QUICK_START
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


def test_a_first_run_downloads_the_tasks_and_never_judges_half_of_them(project, tmp_path):
    source = project.tasks.rename(tmp_path / "source")
    options = ["--stevo-outputs=outputs/run", "--stevo-judge=screen", "--stevo-criteria=coherence"]
    with hub_server(source) as hub:
        environment = os.environ | {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "home")}

        def run():
            command = [sys.executable, "-m", "pytest", *options, *QUICK_START]
            return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

        hub.refused = {"ice_curtain/ice_curtain.yaml"}
        broken = run()
        assert (broken.returncode, project.run_folder.exists()) == (4, False)
        assert "HTTP 403" in broken.stderr
        hub.refused = set()
        assert run().returncode == 0

    assert len(hub.downloads) == len(set(hub.downloads)) == 6
    assert project.summary()["coverage"]["tasks_judged"] == 3
    assert hub.head in json.dumps(project.summary())
