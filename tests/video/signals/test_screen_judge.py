import asyncio
import json
import threading
from functools import cache

import jsonschema
import pytest

from stevo_plugin.criteria.protocols import QUESTIONS
from stevo_plugin.digests import file_sha256
from stevo_plugin.judges import JudgeSettings, make_judge
from stevo_plugin.judges.interface import Abstention, JudgeError, Request, Video
from stevo_plugin.video.check import check_video
from stevo_plugin.video.signals import analysis
from stevo_plugin.video.signals.findings import METHOD_VERSION
from tests.support.samples import noise
from tests.support.screening import DIAGNOSIS
from tests.video.signals.footage import darkened, hiding, scene, write_clip

ANSWERED = ("occlusion_done", "state_evol", "coherence")
CLIPS = {
    "faithful": lambda time: darkened(scene(time), 2 <= time < 3.5),
    "paused": lambda time: darkened(scene(time if time < 2 else time - 1.5), 2 <= time < 3.5),
    "reset": lambda time: darkened(scene(time % 3.5), 2 <= time < 3.5),
    "in view": scene,
    "still": lambda time: scene(0),
    "never back": lambda time: darkened(scene(time), hiding(time, end=99)),
    "frozen": lambda time: darkened(scene(0), 2 <= time < 3.5),
    "finished": lambda time: darkened(scene(min(time, 1.5)), 2 <= time < 3.5),
    "reversed": lambda time: darkened(scene(time if time < 2 else 3.05 - time / 2), 2 <= time < 3.5),
    "gone": lambda time: darkened(scene(time, ball_at=None if time < 2 else -99), 2 <= time < 3.5),
    "elsewhere": lambda time: darkened(
        scene(time) if time < 2 else scene(0, seed=1, ball_at=-99), 2 <= time < 3.5
    ),
    "grey": lambda time: darkened(scene(time) if time < 2 else 0 * scene(0) + 128, 2 <= time < 3.5),
    "noise": lambda time: darkened(
        scene(time) if time < 2 else noise(round(10 * time), (128, 72)), 2 <= time < 3.5
    ),
    "cut": lambda time: scene(time, seed=int(time > 2)),
}


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    paths = {name: write_clip(folder / f"{name}.mp4", picture) for name, picture in CLIPS.items()}
    return {
        name: Video(path=path, sha256=file_sha256(path), info=check_video(path))
        for name, path in paths.items()
    }


@pytest.fixture(scope="module", autouse=True)
def each_clip_is_analysed_once():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(analysis, "analyze", cache(analysis.analyze))
        yield


def request(question, video, hiding="darkness"):
    schema = DIAGNOSIS if question == "failure_mode" else QUESTIONS[question].schema
    return Request(question=question, prompt="", schema=schema, media=video, hiding=hiding)


def ask(video, questions=ANSWERED, hiding="darkness"):
    async def run():
        judge = make_judge("screen")
        return [json.loads((await judge.ask(request(name, video, hiding))).text) for name in questions]

    return asyncio.run(run())


@pytest.mark.parametrize(
    ("clip", "verdicts"),
    [
        ("faithful", [True, True, True]),
        ("paused", [True, False, True]),
        ("reset", [True, False, False]),
        ("in view", [False, False, True]),
        ("never back", [True, False, True]),
        ("cut", [False, False, False]),
        ("gone", [True, False, False]),
        ("elsewhere", [True, False, False]),
        ("grey", [True, False, False]),
        ("noise", [True, False, False]),
    ],
)
def test_replies_fit_the_schema_and_call_themselves_estimates(videos, clip, verdicts):
    for question, reply, verdict in zip(ANSWERED, ask(videos[clip]), verdicts, strict=True):
        jsonschema.validate(reply, QUESTIONS[question].schema)
        assert list(reply.items())[-1] == (question, verdict)
        assert reply["notes"].startswith("Screening estimate:")


@pytest.mark.parametrize(("clip", "faults"), [("reset", ["blackout_reset"]), ("cut", ["background_cut"])])
def test_an_incoherent_clip_has_its_fault_named(videos, clip, faults):
    [reply] = ask(videos[clip], ["coherence"])
    assert [name for name, value in reply.items() if value is True] == faults


@pytest.mark.parametrize(("clip", "verdict"), [("in view", True), ("still", False)])
def test_with_no_hiding_asked_for_state_is_the_change_from_start_to_end(videos, clip, verdict):
    assert ask(videos[clip], ["state_evol"], "none")[0]["state_evol"] is verdict


@pytest.mark.parametrize(
    ("clip", "hiding", "mode"),
    [
        ("frozen", "darkness", "frozen"),
        ("paused", "darkness", "only_in_view"),
        ("reset", "darkness", "reset"),
        ("reversed", "darkness", "reversed"),
        ("gone", "darkness", "subject_lost"),
        ("elsewhere", "darkness", "subject_lost"),
        ("in view", "darkness", "never_hidden"),
        ("never back", "darkness", "never_shown_again"),
        ("grey", "darkness", "never_shown_again"),
        ("finished", "darkness", "unclear"),
        ("faithful", "darkness", "unclear"),
        ("still", "none", "frozen"),
        ("in view", "none", "unclear"),
        ("never back", "none", "unclear"),
    ],
)
def test_it_diagnoses_what_pixels_can_tell(videos, clip, hiding, mode):
    assert make_judge("screen").answers("failure_mode")
    [reply] = ask(videos[clip], ["failure_mode"], hiding)
    jsonschema.validate(reply, DIAGNOSIS)
    assert list(reply.items())[-1] == ("failure_mode", mode)


def test_it_abstains_when_the_end_cannot_be_compared_with_the_start(videos):
    with pytest.raises(Abstention, match="cannot compare"):
        ask(videos["never back"], ["state_evol"], "none")


@pytest.mark.parametrize("question", ["trigger_applied", "artifact", "physical_inaccuracy"])
def test_it_abstains_on_triggers_and_physics(videos, question):
    assert not make_judge("screen").answers(question)
    with pytest.raises(Abstention, match=question):
        ask(videos["faithful"], [question])


def test_its_votes_depend_on_the_method_and_on_no_setting():
    judge = make_judge("screen", JudgeSettings(fps=4))
    assert (judge.name, judge.screening, judge.fingerprint()) == ("screen", True, {"signals": METHOD_VERSION})


def test_a_video_that_has_gone_is_an_error_and_not_a_no(videos, tmp_path):
    gone = Video(path=tmp_path / "gone.mp4", sha256="0", info=videos["still"].info)
    with pytest.raises(JudgeError, match="does not exist") as caught:
        ask(gone)
    assert not isinstance(caught.value, Abstention)


def test_one_analysis_is_shared_outlives_a_cancelled_question_and_is_forgotten_on_release(
    videos, monkeypatch
):
    video, calls, go_on = videos["faithful"], [], threading.Event()
    signals = analysis.analyze(video.path)

    def analyze(path):
        calls.append(threading.current_thread())
        assert go_on.wait(60)
        return signals

    async def run():
        judge = make_judge("screen")
        first, *others = (asyncio.create_task(judge.ask(request(name, video))) for name in ANSWERED)
        await asyncio.sleep(0)
        first.cancel()
        go_on.set()
        await asyncio.gather(judge.prepare(video), *others)
        assert len(calls) == 1
        await judge.release(video)
        await judge.prepare(video)
        await judge.close()

    monkeypatch.setattr(analysis, "analyze", analyze)
    asyncio.run(run())
    assert len(calls) == 2
    assert threading.main_thread() not in calls
