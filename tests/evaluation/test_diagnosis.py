"""--stevo-diagnose, through the engine."""

import json

import pytest
import tenacity

from stevo_plugin.api import evaluate
from stevo_plugin.judges import FatalError, JudgeError, TransientError
from stevo_plugin.judges.interface import Abstention, DailyQuota, RateLimited
from stevo_plugin.voting import caller, governor
from tests.support.samples import write_outputs, write_task
from tests.support.scripted_judge import ScriptedJudge

IDS = ["ice_cardboard", "ice_curtain", "jug_cardboard", "sand_curtain"]
FAILED = {"ice_cardboard": "reset", "ice_curtain": "only_in_view", "jug_cardboard": "reset"}
BUDGET = 5
"""In dollars. A call costs 1, and is forecast at over 3."""
HINT = "add diagnose="
GATED = {"min": {"state_progress": 0.25}, "attempts": 2, "concurrency": 1, "ensemble_size": 1}


def write_inputs(root):
    for task_id in IDS:
        write_task(root / "tasks", task_id)
    write_outputs(root / "outputs", IDS)


@pytest.fixture
def judged(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(caller, "_JITTERED_WAIT", tenacity.wait_none())
    monkeypatch.setattr(governor, "_FIRST_PAUSE", 0.0)
    write_inputs(tmp_path)
    return lambda judge, **options: evaluate(
        "outputs", tasks="tasks", judge=judge, **{"ensemble_size": 1} | options
    )


def modes_of(result):
    return {each["mode"]: each["tasks"] for each in result.summary["failure_modes"]["state"]["modes"]}


def test_each_failed_state_item_gets_one_call_and_no_other_item_any(judged):
    judge = ScriptedJudge(FAILED, {("sand_curtain", "coherence"): {"coherence": False, "teleport": True}})
    result = judged(judge, diagnose=True, ensemble_size=3)
    assert judge.asked("failure_mode") == sorted(FAILED)
    assert result.summary["usage"]["calls"] == len(judge.calls)
    assert modes_of(result) == {"reset": ["ice_cardboard", "jug_cardboard"], "only_in_view": ["ice_curtain"]}
    assert [each["mode"] for each in result.summary["failure_modes"]["coherence"]["modes"]] == ["teleport"]
    assert "Why state failed: reset (2), progress only while in view (1)." in result.text
    assert HINT not in result.text
    report = json.loads((result.run_dir / "per_task/ice_curtain/se_report.json").read_text())
    assert (report["diagnosis"]["failure_mode"], report["diagnosis"]["notes"]) == (
        "only_in_view",
        "notes seen",
    )
    assert ",only_in_view," in (result.run_dir / "results.csv").read_text()


def test_it_is_added_to_a_finished_run_and_kept_by_later_ones(judged):
    plain = judged(first := ScriptedJudge(FAILED))
    assert not first.asked("failure_mode")
    assert plain.summary["failure_modes"]["state"]["unnamed_tasks"] == sorted(FAILED)
    assert plain.text.count(HINT) == 1

    diagnosed = judged(second := ScriptedJudge(FAILED), diagnose=True)
    assert sorted(second.calls) == [("failure_mode", task_id) for task_id in FAILED]
    for key in ("metrics", "protocol", "complete"):
        assert diagnosed.summary[key] == plain.summary[key]

    for options in ({"diagnose": True}, {}, {"run_name": "another"}):
        again = judged(later := ScriptedJudge(FAILED), **options)
        assert (later.calls, modes_of(again), HINT in again.text) == ([], modes_of(diagnosed), False)


def test_a_run_with_no_failed_state_item_does_not_point_to_it(judged):
    assert "diagnos" not in judged(ScriptedJudge()).text


def test_the_estimate_counts_it(judged):
    def calls(**options):
        return judged(ScriptedJudge(FAILED), estimate=True, **options).text.split(" calls")[0]

    plain = int(calls().split()[-1])
    assert calls(diagnose=True) == f"Estimate: {plain} to {plain + len(IDS)}"
    judged(ScriptedJudge(FAILED))
    assert calls(diagnose=True) == f"Estimate: {len(FAILED)}"


def test_the_budget_holds_it_and_the_run_stays_complete(judged, tmp_path):
    plain = judged(ScriptedJudge(FAILED))
    (tmp_path / "prices.yaml").write_text("prices:\n  scripted:one: {input: 1000, output: 0}\n")
    options = {"diagnose": True, "prices": "prices.yaml", "concurrency": 1}
    capped = judged(judge := ScriptedJudge(FAILED), budget=BUDGET, **options)
    assert 0 < len(judge.calls) < len(FAILED)
    assert capped.summary["usage"]["latest"]["cost_usd"] == len(judge.calls) <= BUDGET
    assert (capped.exit_code, capped.summary["complete"]) == (plain.exit_code, True)
    judged(rest := ScriptedJudge(FAILED), **options)
    assert sorted(judge.asked("failure_mode") + rest.asked("failure_mode")) == sorted(FAILED)


@pytest.fixture(scope="module")
def undiagnosed(tmp_path_factory):
    root = tmp_path_factory.mktemp("plain")
    write_inputs(root)
    judge = ScriptedJudge(FAILED)
    return evaluate(root / "outputs", tasks=root / "tasks", run_dir=root / "runs", judge=judge, **GATED)


@pytest.mark.parametrize(
    "failure",
    [
        "not_a_mode",
        FatalError("The key was revoked."),
        DailyQuota("The quota is spent."),
        TransientError("503"),
        RateLimited("429"),
        JudgeError("Refused."),
        Abstention("No idea."),
        KeyError("a bug"),
    ],
    ids=lambda failure: type(failure).__name__,
)
def test_its_failure_changes_no_score_and_no_exit_code(judged, undiagnosed, failure):
    failing = judged(ScriptedJudge(dict.fromkeys(FAILED, failure)), diagnose=True, **GATED)
    assert (failing.exit_code, failing.summary["complete"]) == (undiagnosed.exit_code, True) == (0, True)
    for key in ("metrics", "coverage", "warnings"):
        assert failing.summary[key] == undiagnosed.summary[key]
    assert failing.summary["failure_modes"]["state"]["unnamed"] == len(FAILED)
    assert "3 failed items got no diagnosis, which changes no score" in failing.text
    assert len(modes_of(judged(ScriptedJudge(FAILED), diagnose=True, criteria="state"))) == 2


def test_an_overwrite_replaces_it(judged):
    judged(ScriptedJudge(FAILED), diagnose=True)
    frozen = dict.fromkeys(FAILED, "frozen")
    assert modes_of(judged(ScriptedJudge(frozen), diagnose=True, overwrite=True)) == {
        "frozen": sorted(FAILED)
    }
    assert modes_of(judged(ScriptedJudge(FAILED), overwrite=True)) == {}


def test_a_free_judge_diagnoses_without_being_asked(judged):
    judge = ScriptedJudge(FAILED)
    judge.screening = True
    result = judged(judge)
    assert (judge.asked("failure_mode"), HINT in result.text) == (sorted(FAILED), False)
