"""The rows of a run say what was asked for, which video answered, and why the judge decided as it did."""

import csv
import io
import json

from tests.support.samples import write_task
from tests.support.workspace import good_answer

FORMULA = '=HYPERLINK("x"), and\nmore'


def rows_in(text):
    return {(row["task_id"], row["criterion"]): row for row in map(json.loads, text.splitlines())}


def test_a_row_has_the_prompt_the_video_and_a_winning_votes_reason(workspace, stevo):
    def respond(asked):
        if asked.question != "state_evol":
            return good_answer(asked)
        notes = "It melted." if asked.repeat == 0 else FORMULA
        return json.dumps(
            {"before": "Ice.", "after": "Ice.", "notes": notes, "state_evol": asked.repeat == 0}
        )

    prompt = "-a curtain falls. After a pause, it rises."
    write_task(workspace.tasks, "ice_curtain", prompt=prompt)
    workspace.judge.respond = respond
    folder = workspace.evaluate().run_dir
    written = (folder / "results.jsonl").read_text()
    row = rows_in(written)["ice_curtain", "state"]
    video = str(workspace.outputs / "ice_curtain.mp4")
    assert (row["prompt"], row["video"], row["judge_reason"]) == (prompt, video, FORMULA)
    assert rows_in(written)["ice_curtain", "control"]["judge_reason"] == "The account of notes."
    assert stevo("summarize", folder, "--format=rows-jsonl")[1] == written

    table = csv.DictReader(io.StringIO((folder / "results.csv").read_text()))
    [cells] = [each for each in table if (each["task_id"], each["criterion"]) == ("ice_curtain", "state")]
    assert (cells["prompt"][:2], cells["judge_reason"][:2]) == ("'-", "'=")


def test_a_summary_without_its_task_reports_still_gives_rows(workspace, stevo, tmp_path):
    (tmp_path / "moved.json").write_bytes((workspace.evaluate().run_dir / "summary.json").read_bytes())
    row = rows_in(stevo("summarize", tmp_path / "moved.json", "--format=rows-jsonl")[1])[
        "ice_curtain", "state"
    ]
    assert (row["outcome"], row["judge_reason"], bool(row["prompt"])) == ("passed", None, True)
