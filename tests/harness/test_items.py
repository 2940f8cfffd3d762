"""The benchmark's test functions, markers and the user's own criteria, as pytest runs them."""

import pytest

from stevo_plugin.harness import collection, controller
from tests.support.project import ALONE_AND_DISTRIBUTED

ONE_ITEM = ("--stevo-criteria=coherence", "--stevo-pattern=jug*")


def collected(project, *options):
    lines = project.judge("--collect-only", "-q", "--strict-markers", *options).outlines
    return [line.partition("::test_")[2] for line in lines if "::" in line]


@pytest.mark.parametrize(
    ("old", "new", "verdict", "phrase"),
    [
        ('["coherence"]', '["coherance"]', True, "has no 'coherance'"),
        ('["coherence"] is True', '["coherence"] is False', True, "it fails, and the verdict is 'passed'"),
        ('["coherence"] is True', '["coherence"] is False', False, "it passes, and the verdict is 'failed'"),
        (
            "coherence_ensemble.verdict",
            "Ensemble(coherence_ensemble.judges).verdict",
            True,
            "Only coherence_",
        ),
    ],
)
def test_a_test_function_that_is_wrong_is_an_error_here_and_in_the_summary(
    project, monkeypatch, old, new, verdict, phrase
):
    edited = project.path / "edited.py"
    edited.write_text(collection._SOURCE.read_text().replace(old, new))
    monkeypatch.setattr(collection, "_SOURCE", edited)
    project.answer(jug_lightoff={"coherence": verdict})
    result = project.judge(*ONE_ITEM)
    result.assert_outcomes(errors=1)
    assert (result.ret, project.summary()["metrics"]["coherence"]["judged"]) == (10, 0)
    assert phrase in project.summary()["coverage"]["errors"][0]["reason"]


def test_markers_select_by_category_and_hiding_and_leave_keywords_alone(project):
    state = "--stevo-criteria=state"
    assert collected(project, state, "-m", "kinematics") == ["state[jug_lightoff]"]
    assert collected(project, state, "-m", "not darkness", "-k", "curtain") == ["state[ice_curtain]"]
    assert collected(project, state, "-k", "block or dark") == []


def test_a_sample_has_items_for_its_tasks_alone(project):
    assert len(collected(project, "--stevo-sample=2")) == 8


@ALONE_AND_DISTRIBUTED
def test_an_extra_criterion_has_its_items_its_marker_and_its_fixture(project, workers):
    project.pytester.makefile(".yaml", mine="criteria:\n  same_object:\n    question: Is it the same?")
    project.pytester.makeconftest(
        "import pytest\nfrom stevo_plugin.voting import Ensemble\n@pytest.fixture(scope='session')\n"
        "def same_object_ensemble(stevo_judges): return Ensemble(stevo_judges, size=1)"
    )
    project.answer(ice_curtain={"same_object": False})
    result = project.judge(
        workers, "--stevo-extra-criteria=mine.yaml", "-m", "same_object", "--strict-markers"
    )
    assert (result.parseoutcomes()["passed"], result.parseoutcomes()["failed"], len(project.calls)) == (
        2,
        1,
        3,
    )
    result.stdout.fnmatch_lines(["FAILED benchmark_tests/test_criteria.py::test_same_object[[]ice_curtain]*"])
    assert project.summary()["metrics"]["same_object"]["passed"] == 2


def test_a_crash_at_the_end_does_not_read_as_a_gates_decision(project, monkeypatch, stevo):
    def crash(*arguments):
        raise KeyError("a bug")

    monkeypatch.setattr(controller.Session, "close", crash)
    assert project.judge(*ONE_ITEM, "--stevo-min=coherence=0.5").ret == 3
    monkeypatch.setattr("stevo_plugin.cli.summarize.load_run", crash)
    assert stevo("summarize", "runs/output_map")[0] == 3
