"""Only the benchmark's tasks are called the benchmark, or shown beside its published figures."""

import pytest

from stevo_plugin.errors import ExitCode
from stevo_plugin.reporting.gate_markdown import markdown_summary
from stevo_plugin.reporting.session_ending import score_lines
from stevo_plugin.web.trend import render_trend
from tests.support.simulated_curves import curve_of
from tests.support.simulated_runs import save, simulated_run, take_sample, task_ids


def private_run():
    run = simulated_run("private", task_ids(3))
    for task in run.tasks.values():
        task.own_category = "night_driving"
    return run


def part_run():
    run = simulated_run("part", task_ids(3))
    for task in run.tasks.values():
        task.released = True
    return run


def benchmark_run():
    ids = task_ids(111)[:221]
    run = take_sample(simulated_run("download", ids), ids[:4])
    run.dataset_revision = "1" * 40
    return run


@pytest.mark.parametrize("options", [(), ("--by=category",), ("--metric=coherence@night_driving",)])
@pytest.mark.parametrize("form", ["table", "markdown", "csv", "json", "latex"])
def test_compare_keeps_private_tasks_apart_from_the_benchmark(stevo, tmp_path, form, options):
    code, text, _ = stevo("compare", save(private_run(), tmp_path), f"--format={form}", *options)
    assert code == ExitCode.OK
    assert "STEVO-Bench" not in text
    assert "Veo" not in text
    assert "driving" in text or not options


def test_a_part_of_the_benchmark_says_so_and_gets_no_published_rows(stevo, tmp_path):
    folder = save(part_run(), tmp_path)
    assert "Results on part of STEVO-Bench" in stevo("compare", folder, "--format=latex")[1]
    assert "Veo" not in stevo("compare", folder)[1]


def test_one_private_run_takes_the_published_rows_away(stevo, tmp_path):
    benchmark, private = save(benchmark_run(), tmp_path), save(private_run(), tmp_path)
    assert "STEVO-Bench results" in stevo("compare", benchmark, "--format=latex")[1]
    assert "Veo" not in stevo("compare", benchmark, private)[1]
    asked_for = stevo("compare", private, "--format=latex", "--published")[1]
    assert "not the benchmark's released tasks" in asked_for
    assert asked_for.index("GEN3C") < asked_for.index("set apart") < asked_for.index(r"\textbf")


@pytest.mark.parametrize(
    ("make", "title"),
    [(private_run, "Custom tasks"), (benchmark_run, "STEVO-Bench"), (part_run, "Part of STEVO-Bench")],
)
def test_titles_name_the_tasks(make, title):
    run = make()
    assert markdown_summary([run], None).startswith(f"## {title}: ")
    assert next(score_lines([run], diagnosed=False))[1].startswith(f"{title}: ")
    page = render_trend(curve_of([run]), ()).decode()
    assert f"{title} curve</title>" in page
    assert f'"brand">{title}<' in page


def test_the_report_of_private_tasks_is_not_titled_as_the_benchmark(stevo, tmp_path):
    folder = save(private_run(), tmp_path)
    stevo("report", folder)
    page = (folder / "report.html").read_text()
    assert "Custom tasks report</title>" in page
    assert '"brand">Custom tasks<' in page
