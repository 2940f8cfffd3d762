"""A doubt that comes back every time is not paid for without end, and leaves a way to a rate."""

import json

from tests.support.samples import write_video


def doubt(workspace, is_doubted):
    """The judge answers as usual, with a warning on the requests that `is_doubted` picks."""
    workspace.judge.billing_warning = lambda request, reply: "Not billed." if is_doubted(request) else None


def findings(result):
    return {each.kind: each for each in result.findings}


def test_a_prediction_made_without_its_image_buys_no_vote_and_is_asked_again(workspace):
    gate = {"criteria": "state", "min": {"state_progress": 0.1}}
    doubt(workspace, lambda request: request.question == "expected_process")
    for _ in range(2):
        result = workspace.evaluate(**gate)
        assert (result.exit_code, result.scalars(), workspace.questions) == (10, {}, ["expected_process"] * 2)
    doubt(workspace, lambda request: False)
    assert workspace.evaluate(**gate).exit_code == 0


def test_an_earlier_release_s_verdict_on_such_a_prediction_is_doubtful(workspace, stevo):
    workspace.evaluate(criteria="state")
    as_released = {key: each for key, each in workspace.summary().items() if key != "stevo_version"}
    for prediction in as_released["predictions"].values():
        prediction["warning"] = "Not billed."
    (workspace.run_folder / "summary.json").write_text(json.dumps(as_released))
    assert stevo("summarize", workspace.run_folder, "--min=state_progress=0.1")[0] == 10
    assert workspace.evaluate(criteria="state").exit_code == 0


def test_a_judge_that_doubts_every_video_is_stopped(workspace):
    workspace.use_tasks({f"cup{number}_curtain": {} for number in range(17)})
    doubt(workspace, lambda request: True)
    result = workspace.evaluate(criteria="coherence", concurrency=1)
    assert (result.exit_code, len(workspace.calls), "calls_halted" in findings(result)) == (10, 16, True)


def test_a_clip_too_short_to_sample_is_named_and_paid_for_once(workspace):
    write_video(workspace.outputs / "ice_curtain.mp4", frames=4)
    workspace.judge.is_too_short = lambda video: video.info.duration < 1
    doubt(workspace, lambda request: workspace.judge.is_too_short(request.media))
    for calls in (3, 0):
        result = workspace.evaluate(criteria="coherence")
        assert (result.exit_code, len(workspace.calls)) == (10, calls)
        assert findings(result)["doubted_votes"].task_ids == ("ice_curtain",)


def test_deleting_a_doubted_video_leaves_the_others_their_rate(workspace):
    video = write_video(workspace.outputs / "ice_curtain.mp4", frames=7)
    doubt(workspace, lambda request: request.media.path.name == video.name)
    assert workspace.evaluate(criteria="coherence").scalars() == {}
    video.unlink()
    workspace.edit_map(ice_curtain=None)
    assert workspace.evaluate(criteria="coherence").scalars()["stevo/coherence"] == 1
