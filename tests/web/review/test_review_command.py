import re
import shutil
import signal
import subprocess
import sys

import httpx2
import pytest

from eval import eval_cli
from stevo_plugin.agreement.figures import run_agreement
from stevo_plugin.cli.main import main
from stevo_plugin.runs.folder import load_run
from stevo_plugin.web.review.server import listen
from tests.support.samples import CHECKOUT, write_outputs, write_task, write_video
from tests.web.review.support import IDS, Annotator, app_of, label_file, video_of


@pytest.fixture(autouse=True)
def empty_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_published_command_serves_on_loopback_until_interrupted(tmp_path, folder):
    video_of(folder, IDS[0]).unlink()
    write_video(video_of(folder, IDS[2]), seed="another checkpoint")
    shutil.copytree(folder, folder.with_name("screened"))
    label_file(folder, IDS[1]).write_text("{")
    flags = [
        "--runs_dir",
        folder.parent,
        "--tasks_dir",
        tmp_path / "tasks",
        "--port",
        "0",
        "--exclude_baseline",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "eval.human_eval_server", *flags],
        cwd=CHECKOUT,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as server:
        try:
            warning, _, replaced, shared, broken, counts, opening = (
                server.stdout.readline() for _ in range(7)
            )
            address = re.search(r"http://127\.0\.0\.1:\d+/(?= )", opening)[0]
            queues = httpx2.get(f"{address}api/queues?annotator=ana", timeout=60).json()["queues"]
        finally:
            server.send_signal(signal.SIGINT)
    assert "lacks 1 of its videos" in warning
    assert "2 of the videos changed after judging" in replaced
    assert "screened and secretmodel share 3 videos" in shared
    assert "human_ana_report.json is not valid JSON" in broken
    assert "Videos: 6, of which 2 have split votes" in counts
    assert (len(queues["random"]), server.returncode) == (6, 0)


def test_a_run_is_labelled_and_scored_with_no_judge(tmp_path):
    write_task(tmp_path / "tasks", "ice_curtain", trigger="A push.", end_state="A puddle.")
    write_outputs(tmp_path / "outputs", ["ice_curtain"])
    assert eval_cli.main(["--outputs", "outputs", "--task_root", "tasks", "--init"]) == 0
    ana = Annotator(app_of(tmp_path / "runs"))
    item = ana.open(0)
    assert (len(item["questions"]), item["questions"][1]["request"]) == (5, "A push.")
    assert item["intended"] == "A puddle."
    ana.answer(item, state_evol=True)
    entry = run_agreement(load_run(tmp_path / "runs/output_map"))["corrected"]["state_progress"]
    assert (entry["rate"], entry["judge_rate"]) == (1, None)


def test_set_up_faults_are_named_before_serving(folder, capsys, monkeypatch):
    def error_of(*arguments):
        assert main(["review", f"--port={taken.getsockname()[1]}", *arguments]) == 4
        return capsys.readouterr().err

    with listen("127.0.0.1", 0) as taken:
        assert "Choose another --host or --port" in error_of()
        assert "There is no run in outputs" in error_of("outputs")
        assert "tasks folder nowhere does not exist" in error_of("--tasks=nowhere")
        for task_id in IDS:
            video_of(folder, task_id).unlink()
        assert "no video to label" in error_of()
        monkeypatch.setenv("STEVO_REVIEW_TOKEN", "short")
        assert "16 or more" in error_of()
