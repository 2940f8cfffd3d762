"""The gate and the figures in the JUnit and JSON reports."""

import csv
import json
from xml.etree import ElementTree

import pytest

from stevo_plugin.api import evaluate
from stevo_plugin.criteria.criterion import Metric
from stevo_plugin.criteria.protocols import PROTOCOLS, QUESTIONS
from tests.support.judge_server import Fault
from tests.support.project import TASKS
from tests.support.samples import write_outputs

REPORTS = ("--stevo-criteria=coherence", "--junitxml=junit.xml", "--json-report")


def junit(project):
    return ElementTree.parse(project.path / "junit.xml").find("testsuite")


def suite_properties(project):
    return {each.get("name"): each.get("value") for each in junit(project).findall("properties/property")}


def json_report(project):
    return json.loads((project.path / ".report.json").read_text())


@pytest.mark.parametrize(
    ("options", "exit_code", "tags", "outcome"),
    [
        (["--stevo-min=coherence=0.5"], 0, [], "passed"),
        (["--stevo-min=coherence=0.9"], 1, ["failure"], "failed"),
        (["--stevo-min=coherence=0.9", "-n2"], 1, ["failure"], "failed"),
        (["--stevo-min=coherence=0.5", "--stevo-offline"], 10, ["error"], "error"),
        (["--stevo-min=coherence=0"], 11, ["error"], "error"),
    ],
)
def test_the_gate_is_a_test_case_and_the_only_one_that_can_fail(project, options, exit_code, tags, outcome):
    project.answer(ice_curtain={"coherence": False})
    assert project.judge(*REPORTS, "--stevo-allow-failures", *options).ret == exit_code

    suite, report = junit(project), json_report(project)
    [case] = suite.findall("testcase[@name='gate']")
    assert [child.tag for child in case] == tags
    assert (suite.get("tests"), len(suite.findall("testcase"))) == ("4", 4)
    assert int(suite.get("failures")) == len(suite.findall(".//failure")) == tags.count("failure")
    assert [each["outcome"] for each in report["tests"] if each["nodeid"].endswith("::gate")] == [outcome]
    assert (report["summary"]["total"], report["summary"].get("failed", 0)) == (4, tags.count("failure"))
    assert report["exitcode"] == exit_code


def test_without_a_gate_there_is_no_such_case_and_failed_items_stay_failures(project):
    project.answer(ice_curtain={"coherence": False})
    assert project.judge(*REPORTS, "--stevo-allow-failures").ret == 0
    assert (junit(project).get("tests"), junit(project).get("failures")) == ("3", "1")


@pytest.mark.parametrize(("family", "of_xunit1"), [("xunit1", True), ("xunit2", False)])
def test_each_report_keeps_to_the_format_that_was_asked_for(project, family, of_xunit1):
    slim = ["--json-report-summary"] if of_xunit1 else ["--json-report-omit", "keywords", "collectors"]
    project.judge(*REPORTS, "--stevo-min=coherence=0.5", f"-ojunit_family={family}", *slim)
    cases, report = junit(project).findall("testcase"), json_report(project)
    assert {"file" in case.attrib for case in cases} == {of_xunit1}
    assert any(case.find("properties") is not None for case in cases) is of_xunit1
    assert suite_properties(project)["stevo.gate"] == "passed"
    assert (report["summary"]["passed"], "tests" in report) == (4, not of_xunit1)
    assert not any("keywords" in test for test in report.get("tests", []))


def test_a_stopped_run_gives_a_range_and_no_rate(project):
    project.server.respond = lambda call: Fault.daily_quota if len(project.server.calls) > 1 else True
    assert project.judge(*REPORTS, "--stevo-concurrency=1").ret == 10
    properties, figure = suite_properties(project), json_report(project)["stevo"]["metrics"]["coherence"]
    assert ("stevo.coherence" in properties, figure["rate"]) == (False, None)
    assert properties["stevo.coherence.standing"] == figure["standing"] == "unfinished"
    ends = [float(properties[f"stevo.coherence.range_{end}"]) for end in ("low", "high")]
    assert ends == figure["range"] == [pytest.approx(1 / 3), 1]


def test_seeds_are_pooled(project):
    write_outputs(project.path / "outputs/second", TASKS, map_name="second.json", seed=1)
    project.answer(ice_curtain={"coherence": False})
    project.judge(*REPORTS, "--stevo-outputs=outputs/second")
    properties, pooled = suite_properties(project), json_report(project)["stevo"]["pooled_metrics"]
    assert float(properties["stevo.coherence"]) == pooled["coherence"]["rate"] == pytest.approx(5 / 6)
    assert properties["stevo.second.coherence"] == "1.0"


def test_a_metric_that_is_defined_once_reaches_junit_scalars_and_the_curve(project, stevo, monkeypatch):
    metric = Metric("steady", "Steady", "Coherent.", "Steady", (QUESTIONS["coherence"],))
    monkeypatch.setitem(PROTOCOLS["paper"].metrics, "steady", metric)
    outputs = project.outputs.rename(project.outputs.with_name("step1"))
    project.judge(*REPORTS, outputs=outputs)
    assert float(suite_properties(project)["stevo.steady"]) == 1
    assert evaluate(outputs, criteria="coherence").scalars()["stevo/steady"] == 1
    assert stevo("track", outputs, "--name=curve", "--criteria=coherence", "--settle=0.001")[0] == 0
    with (project.path / "runs/curve/trend.csv").open() as file:
        assert [float(row["rate"]) for row in csv.DictReader(file) if row["metric"] == "steady"] == [1]
