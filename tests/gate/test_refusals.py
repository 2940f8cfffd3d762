"""What is refused before any call."""

import shutil

import pytest

from stevo_plugin.errors import SetupError
from stevo_plugin.gate.decision import evaluate_gate
from stevo_plugin.refusals.gate import check_gate
from stevo_plugin.runs.folder import load_run
from stevo_plugin.scoring.differences import Mismatch
from stevo_plugin.scoring.leaderboard import Leaderboard
from tests.support.simulated_runs import (
    answer,
    judge_settings,
    lose_video,
    save,
    simulated_run,
    take_sample,
    task_ids,
)

IDS = task_ids(30)


def run(name="new", **options):
    return simulated_run(name, IDS, **options)


def unjudged(**options):
    candidate = run(**options)
    for judging in candidate.judgings:
        judging.results.clear()
    return candidate


@pytest.mark.parametrize("path", ["new", "new/summary.json", "link", "link.json", "link/../new"])
def test_a_run_cannot_be_its_own_baseline_by_any_path(gate, tmp_path, path):
    candidate = run()
    folder = save(candidate, tmp_path)
    (tmp_path / "link").symlink_to(folder)
    (tmp_path / "link.json").symlink_to(folder / "summary.json")
    with pytest.raises(SetupError, match="this run itself"):
        gate(candidate, baselines=[tmp_path / path])


def test_committed_summaries_alone_are_enough_even_side_by_side(gate, tmp_path):
    for name in ("a", "b"):
        shutil.move(save(run(name), tmp_path) / "summary.json", tmp_path / f"{name}.json")
    result = gate(run(failing=IDS), baselines=[tmp_path / "a.json", tmp_path / "b.json"])
    assert (result.exit_code, result.baselines) == (1, ["a", "b"])


def test_the_same_run_is_not_two_seeds(gate, tmp_path):
    folder = save(run("old"), tmp_path)
    copy = shutil.copytree(folder, tmp_path / "copy")
    with pytest.raises(SetupError, match="one seed and not two"):
        gate(run(), baselines=[folder, copy])
    with pytest.raises(SetupError, match="one seed and not two"):
        gate(load_run(folder), load_run(folder), minimums=["coherence=0"])


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"settings": judge_settings("judge-2")}, "judge: gemini:judge-2 against gemini:judge-1"),
        ({"settings": judge_settings(fps=4)}, "judge fps: 4 against 1"),
        ({"settings": judge_settings(size=5)}, "ensemble size: 5 against 3"),
        ({"settings": judge_settings() | {"ensemble_mode": "unanimous"}}, "ensemble mode: unanimous"),
        ({"settings": judge_settings() | {"rubrics": "mine"}}, "rubrics: mine against built-in"),
        ({"protocol": "physics"}, "protocol: physics against paper"),
    ],
)
def test_another_protocol_is_refused_by_name_before_any_verdict(spec_of, options, named):
    with pytest.raises(SetupError, match=named):
        check_gate(spec_of(baselines=[run("old")]), [unjudged(**options)], None)


def test_camera_mode_and_task_content_are_part_of_the_protocol(gate):
    candidate = run()
    candidate.camera, candidate.tasks[IDS[3]].digest = True, "edited"
    with pytest.raises(SetupError, match=f"camera mode: on against off\n  task content: {IDS[3]}\n"):
        gate(candidate, baselines=[run("old")])


def test_only_gated_criteria_and_tasks_must_match(gate):
    candidate = run()
    candidate.active["control"].settings = judge_settings(size=5)
    candidate.tasks[IDS[0]].digest = "edited"
    selection = dict.fromkeys(IDS[1:], frozenset(candidate.active))
    result = gate(candidate, baselines=[run("old")], selection=selection)
    assert result.exit_code == 0
    assert "control_success" not in {each.metric for each in result.comparisons}


def test_an_override_is_recorded_and_without_it_there_is_no_pass(gate, spec_of):
    candidate = run(settings=judge_settings(size=5))
    stored = gate(candidate, baselines=[run("old")], allow_protocol_change=True).to_json()
    assert (stored["status"], stored["allow_protocol_change"]) == ("passed", True)
    assert stored["protocol_changes"] == ["ensemble size: 5 against 3 (control, artifact, coherence, state)"]
    assert evaluate_gate(spec_of(baselines=[run("old")]), [candidate], None).exit_code == 10


@pytest.mark.parametrize("side", ["new", "old"])
def test_an_imported_verdict_on_either_side_is_a_difference(gate, side):
    runs = {"new": run("new"), "old": run("old")}
    runs[side].active["state"].results[IDS[0]].imported = True
    with pytest.raises(SetupError, match=f"imported verdicts of {side}"):
        gate(runs["new"], baselines=[runs["old"]])


def test_a_baseline_with_several_judges_lends_the_candidates(gate):
    baseline = run("old")
    baseline.by_judge = True
    baseline.judgings += run("old", failing=IDS, settings=judge_settings("judge-2")).judgings
    assert gate(run(failing=IDS), baselines=[baseline]).comparisons[0].baseline_rate == 1


def test_no_override_lets_seeds_differ_in_protocol(gate):
    other = run("other", settings=judge_settings(fps=2))
    with pytest.raises(SetupError, match="Seeds of one model must share one protocol"):
        gate(run(), other, baselines=[run("old")], allow_protocol_change=True)
    with pytest.raises(SetupError, match="Seeds of one model must share one protocol"):
        gate(run(), baselines=[run("old"), other], allow_protocol_change=True)


def test_a_baseline_needs_its_verdicts_within_the_allowance(spec_of):
    baseline = run("old")
    lose_video(baseline, IDS[0])
    lose_video(baseline, IDS[1])
    check_gate(spec_of(baselines=[baseline], allow_missing=2), [unjudged()], None)
    with pytest.raises(SetupError, match=f"2 gated tasks: {IDS[0]}, {IDS[1]}"):
        check_gate(spec_of(baselines=[baseline], allow_missing=1), [unjudged()], None)


def test_a_metric_that_the_selection_cannot_give_is_refused(gate):
    selection = dict.fromkeys(IDS, frozenset({"control"}))
    for options in ({"minimums": ["task_success=0"]}, {"baselines": [run("old")], "metrics": "task_success"}):
        with pytest.raises(SetupError, match="needs artifact, coherence, state selected"):
            gate(run(), selection=selection, **options)
    with pytest.raises(SetupError, match="Under the physics protocol it needs coherence"):
        gate(run(protocol="physics"), minimums=["coherence=0"])
    with pytest.raises(SetupError, match="none of the selected tasks is in that category"):
        gate(run(), minimums=["coherence@causal=0"])


def test_the_same_videos_judged_again_are_not_two_seeds(gate, spec_of):
    first, second = run("old"), run("old", failing=IDS[:1])
    second.folder = second.folder.with_name("again")
    with pytest.raises(SetupError, match="one seed and not two"):
        gate(first, second, minimums=["coherence=0"])
    assert evaluate_gate(spec_of(minimums=["coherence=0"]), [first, second], None).exit_code == 10


def test_a_whole_run_is_not_gated_against_a_sample(gate):
    with pytest.raises(SetupError, match="Add --stevo-sample=12"):
        gate(run(), baselines=[take_sample(run("old"), IDS[:12])])


def test_no_option_pairs_tasks_of_different_kinds(gate):
    anything = {"allow_protocol_change": True, "allow_missing": 99}
    camera = simulated_run("camera", [*task_ids(8, ("pan",)), IDS[0]])
    camera.camera = True
    with pytest.raises(SetupError, match="a camera model has one video a scene"):
        gate(camera, baselines=[run("old")], **anything)
    twins = simulated_run("twins", task_ids(8, ("00",)))
    for task in twins.tasks.values():
        task.derived = True
    with pytest.raises(SetupError, match="one is of derived twins"):
        gate(twins, baselines=[run("old")], **anything)
    with pytest.raises(SetupError, match="visible twins against hidden tasks"):
        gate(twins, run(), minimums=["coherence=1"])


def test_an_earlier_releases_no_on_a_hiding_cannot_cover_a_regression(gate, spec_of):
    """Each run fails ten hidings. The baseline's may all have been there, between the judge's frames."""
    baseline = answer(run("old"), "occlusion_done", IDS[:10], False)
    for judging in baseline.judgings:
        judging.usual_frames_only = True
    candidate = answer(run(), "occlusion_done", IDS[:10], False)
    assert gate(candidate, baselines=[baseline]).exit_code == 0

    candidate.active["control"].results[IDS[-1]].sampling = {"gemini:judge-1": {"fps": 4}}
    with pytest.raises(SetupError, match="protocol differs"):
        gate(candidate, baselines=[baseline])
    selection = dict.fromkeys(IDS, frozenset(candidate.active))
    result = evaluate_gate(spec_of(baselines=[baseline]), [candidate], selection)
    assert result.exit_code == 10
    assert result.differences == [Mismatch("unseen_hidings", "old", among=tuple(IDS[:10]))]
    assert gate(candidate, baselines=[baseline], allow_protocol_change=True).exit_code == 0
    assert Leaderboard({"old": [baseline], "new": [candidate]}, None).differences == []
