"""What a session adds to the reports that CI reads: JUnit's, pytest-json-report's and GitHub's summary."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import pytest

from stevo_plugin.errors import ExitCode, StorageError
from stevo_plugin.evaluation.ending import Ending
from stevo_plugin.evaluation.job import TESTS_FILE
from stevo_plugin.harness._compat import add_junit_properties, report_writers
from stevo_plugin.recording.summary import summary_of
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.figures import Final, Unfinished, figure_records
from stevo_plugin.scoring.table import AnswerTable

_GATE_ID = f"{TESTS_FILE}::gate"
_JSON_REPORT_KEYS = (
    *("schema_version", "stevo_version", "run_name", "notice", "notices", "findings", "complete"),
    *("coverage", "sample", "metrics", "by_category", "by_occlusion", "usage", "gate"),
)
_Phase = Literal["setup", "call", "teardown"]


def add_gate_case(config: pytest.Config, ending: Ending) -> None:
    """The gate decides after the last item, so it is no item. Only the report files hear of it."""
    for report in _gate_reports(ending):
        for writer in report_writers(config):
            writer.pytest_runtest_logreport(report)


def add_suite_properties(config: pytest.Config, ending: Ending) -> None:
    if not config.getoption("xmlpath", None):
        return
    properties = dict(_figure_properties("stevo", ending.runs))
    if len(ending.runs) > 1:
        for run in ending.runs:
            properties.update(_figure_properties(f"stevo.{run.name}", [run]))
    if ending.pending:
        properties["stevo.pending"] = ending.pending
    if ending.gate:
        properties["stevo.gate"] = ending.gate.status
    add_junit_properties(config, properties)


def json_report_block(runs: Sequence[Run]) -> dict[str, Any]:
    first, *others = [{key: summary[key] for key in _JSON_REPORT_KEYS} for summary in map(summary_of, runs)]
    if others:
        first["other_seeds"] = others
        first["pooled_metrics"] = figure_records(AnswerTable(runs, sample_only=True).figures())
    return first


def write_step_summary(ending: Ending) -> list[str]:
    """For GitHub Actions. Returns what the user should be told about it."""
    if ending.runs and os.environ.get("GITHUB_STEP_SUMMARY"):
        from stevo_plugin.reporting.gate_markdown import append_step_summary, markdown_summary

        try:
            append_step_summary(markdown_summary(ending.runs, ending.gate))
        except StorageError as error:
            return [str(error)]
    return []


def _figure_properties(prefix: str, runs: Sequence[Run]) -> Iterator[tuple[str, object]]:
    """Only a final rate stands under the metric's own name."""
    table = AnswerTable(runs, sample_only=True)
    if table.screening:
        yield f"{prefix}.notice", SCREENING_NOTICE
    for metric, figure in table.figures().items():
        name = f"{prefix}.{metric}"
        if isinstance(figure, Final):
            yield name, figure.rate
        elif isinstance(figure, Unfinished):
            yield f"{name}.awaited", figure.awaited
            yield f"{name}.range_low", figure.low
            yield f"{name}.range_high", figure.high
        else:
            continue
        yield f"{name}.judged", figure.judged
        yield f"{name}.standing", figure.standing


def _gate_reports(ending: Ending) -> list[pytest.TestReport]:
    """A gate that cannot decide errs, which to pytest is a failure in set-up."""
    exit_code = ending.exit_code(allow_failures=True)
    text = "\n".join(ending.gate.lines()) if ending.gate else f"Incomplete: {ending.unfinished}"
    if exit_code == ExitCode.OK:
        return [_gate_report("setup"), _gate_report("call"), _gate_report("teardown")]
    if exit_code == ExitCode.FAILED:
        return [_gate_report("setup"), _gate_report("call", text), _gate_report("teardown")]
    return [_gate_report("setup", text), _gate_report("teardown")]


def _gate_report(when: _Phase, failure: str | None = None) -> pytest.TestReport:
    outcome: Literal["passed", "failed"] = "passed" if failure is None else "failed"
    return pytest.TestReport(_GATE_ID, (TESTS_FILE, 0, "gate"), {"gate": 1}, outcome, failure, when)
