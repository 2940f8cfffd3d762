import csv
import io
import json

import pytest
from markdown_it import MarkdownIt

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.reporting.exports import COLUMNS, LAST_COLUMNS, write_rows
from stevo_plugin.runs.result import Result
from stevo_plugin.tables import Table, as_csv, as_lines, as_markdown
from tests.support.simulated_runs import lose_video, save, simulated_run, task_ids

IDS = task_ids(3)
AWKWARD = [
    *("a|b", "a\\|b", "<img src=x>", "[link](x)", "![x](y)", "*bold* _it_ __b__ `code` ~~gone~~", "&amp;"),
    *("# title", "- item", "1. item", "2) item", "> quote", "---", "end\\", "snake_case_id", "-1.5 *x*"),
]


def test_rows_tell_every_outcome_apart_in_both_files(tmp_path):
    run = simulated_run("m", IDS, failing=IDS[1:2])
    state = run.active["state"].results
    state |= {
        IDS[2]: Result(CRITERIA["state"], error="blocked"),
        IDS[3]: Result(CRITERIA["state"], {"state_evol": None}),
        "typo": Result(CRITERIA["state"], error="?"),
    }
    lose_video(run, IDS[4])
    del state[IDS[5]]
    run.folder = tmp_path
    write_rows(run)
    rows = [json.loads(line) for line in (tmp_path / "results.jsonl").read_text().splitlines()]
    assert [(row["outcome"], row["passed"]) for row in rows if row["criterion"] == "state"] == [
        *(("passed", True), ("failed", False), ("error", None), ("abstained", None)),
        *(("missing", None), ("not_judged", None), ("error", None)),
    ]
    assert {tuple(row) for row in rows} == {COLUMNS + LAST_COLUMNS}
    artifact = rows[1]
    assert [artifact[key] for key in ("artifact", "passed", "votes_for", "votes_cast")] == [False, True, 2, 2]
    table = list(csv.DictReader(io.StringIO((tmp_path / "results.csv").read_text())))
    assert [row["outcome"] for row in table] == [row["outcome"] for row in rows]
    assert (len(table), table[0]["passed"], table[0]["schema_version"]) == (7 * 4, "true", "1")


def test_the_command_prints_the_same_rows(stevo, tmp_path):
    run = simulated_run("m", IDS)
    folder = save(run, tmp_path)
    write_rows(run)
    for kind in ("csv", "jsonl"):
        assert (
            stevo("summarize", folder, f"--format=rows-{kind}")[1] == (folder / f"results.{kind}").read_text()
        )


def test_a_reason_with_half_a_surrogate_pair_is_still_written(tmp_path):
    run = simulated_run("m", IDS[:1])
    run.active["state"].results[IDS[0]] = Result(CRITERIA["state"], error="caf\u00e9 \ud83d")
    run.folder = tmp_path
    write_rows(run)
    assert "caf\u00e9 ?" in (tmp_path / "results.csv").read_text(encoding="utf-8")
    assert (
        json.loads((tmp_path / "results.jsonl").read_text().splitlines()[-1])["error"] == "caf\u00e9 \ud83d"
    )


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1"])
def test_text_is_never_a_formula_and_numbers_stay_numbers(text):
    _, row = csv.reader(io.StringIO(as_csv(["text", "number"], [{"text": text, "number": -0.5}])))
    assert (row[0][0], row[1]) == ("'", "-0.5")


@pytest.mark.parametrize("text", AWKWARD)
def test_text_stays_text_in_markdown(text):
    tokens = (
        MarkdownIt()
        .enable(["table", "strikethrough"])
        .parse(as_markdown([text, Table("T", ["h"], [[text]])]))
    )
    paragraph, _, _, cell = ([(c.type, c.content) for c in t.children] for t in tokens if t.type == "inline")
    assert paragraph == cell == [("text", text)]
    assert tokens[0].type == "paragraph_open"


def test_a_terminal_gets_no_escape_code_and_no_line_past_100_columns():
    table = Table("T", ["name", *["column"] * 20], [["\x1b[2Jx\ny", *["1"] * 20]])
    lines = as_lines(["\x1b[31m" + "word " * 50, "x" * 300, table])
    assert all(line.isprintable() and len(line) <= 100 for line in lines)
    assert " ".join(lines).count("column") == 20


@pytest.mark.parametrize("command", ["summarize", "compare"])
def test_a_runs_name_stays_text_in_each_export(stevo, tmp_path, command):
    folder = save(simulated_run("=a|<b>", IDS), tmp_path)
    assert "'=a|<b>" in stevo(command, folder, "--format=csv")[1]
    assert "=a\\|\\<b\\>" in stevo(command, folder, "--format=markdown")[1]
