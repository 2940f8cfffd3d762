from pathlib import Path

import pytest

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.probes.grading import Mark, by_fault, grade, marks_of
from stevo_plugin.probes.judge_setups import judge_setups
from stevo_plugin.probes.probe_set import Probe
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import Judging, Run, TaskEntry
from tests.support.simulated_runs import leave_open, simulated_run


def probe(name="p", *, scene="s", fault="faithful", **answers):
    return Probe(name, scene, "blocker", fault, (2, 5), answers)


def counts(rate):
    return rate["right"], rate["answered"]


@pytest.mark.parametrize(("question", "faulty"), [("state_evol", False), ("artifact", True)])
def test_sensitivity_is_about_faults_whatever_the_questions_polarity(question, faulty):
    bad, sound = probe(**{question: faulty}), probe(**{question: not faulty})
    verdicts = [(bad, faulty), (bad, not faulty), (bad, not faulty), (sound, not faulty)]
    graded = grade([Mark(each, question, verdict) for each, verdict in verdicts])
    assert [counts(graded[name]) for name in ("sensitivity", "specificity", "accuracy")] == [
        (1, 3),
        (1, 1),
        (2, 4),
    ]


def test_abstentions_errors_and_unjudged_probes_are_no_answers():
    results = {
        "right": Result(CRITERIA["state"], {"state_evol": False}),
        "abstained": Result(CRITERIA["state"], {"state_evol": None}),
        "failed": Result(CRITERIA["state"], error="The reply was blocked."),
    }
    tasks = {name: TaskEntry(name) for name in (*results, "not_judged")}
    run = Run(Path(), "run", tasks=tasks, judgings=[Judging("state", "judge", results=results)])
    probes = [probe(name, state_evol=False) for name in (*results, "not_judged")]
    graded = grade(marks_of(run, [*probes, probe("unknown")], ["state_evol"]))
    assert (counts(graded["accuracy"]), graded["abstentions"], graded["errors"]) == ((1, 1), 1, 2)
    assert graded["specificity"] == {"rate": None, "right": 0, "answered": 0, "ci95": None}


@pytest.mark.parametrize("reason", ["stopped", "cut_off", "pending"])
def test_a_calibration_that_was_stopped_has_counts_and_no_rate(reason):
    """The faults that the judge missed have finished, and the one that it is catching has not."""
    run = leave_open(simulated_run("run", ["sound", "missed", "caught"]), "coherence", ["caught"], reason)
    probes = [probe(name, coherence=name == "sound") for name in run.tasks]
    graded = grade(marks_of(run, probes, ["coherence"]))
    assert graded["sensitivity"] == {"rate": None, "right": 0, "answered": 1, "ci95": None}
    assert (graded["accuracy"]["rate"], graded["specificity"]["rate"]) == (None, 1)


def test_more_probes_of_the_same_scenes_do_not_narrow_the_interval():
    def lower_bound(scenes):
        marks = [Mark(probe(scene=str(n % scenes), coherence=True), "coherence", True) for n in range(40)]
        return grade(marks)["accuracy"]["ci95"][0]

    assert (lower_bound(4), lower_bound(40)) == pytest.approx((0.510, 0.912), abs=0.001)


def test_each_fault_is_graded_on_its_own_probes():
    marks = [Mark(probe(fault="paused", state_evol=False), "state_evol", True)]
    marks.append(Mark(probe(fault="reset", state_evol=False), "state_evol", False))
    rates = {name: each["by_question"]["state_evol"]["sensitivity"] for name, each in by_fault(marks).items()}
    assert {name: rate["rate"] for name, rate in rates.items()} == {"paused": 0, "reset": 1}


def test_settings_multiply_the_judges_that_they_affect():
    setups = judge_setups(["gemini:a", "screen", "gemini:a"], fps=[1, 2.5], sizes=[1])
    labels = ["gemini:a fps=1 ensemble-size=1", "gemini:a fps=2.5 ensemble-size=1", "screen"]
    assert [each.label for each in setups] == labels
    assert len({each.run_name for each in setups}) == 3
