import asyncio
import struct
import tempfile

import pytest

from stevo_plugin.judges import FatalError, JudgeError, TransientError
from tests.judges.asking import GEMINI, ask, judge_of, run, until, video_of
from tests.support.judge_server import Fault


@pytest.fixture
def judge(server):
    return judge_of(GEMINI)


def fail_once(server, step, fault):
    waiting = [fault]
    server.file_fault = lambda now: waiting.pop() if waiting and now == step else None


def test_concurrent_calls_share_one_upload_which_release_deletes(server, judge, video):
    async def scenario():
        await asyncio.gather(*(ask(judge, video) for _ in range(5)))
        assert len(server.live_files) == 1
        await judge.release(video)
        assert server.live_files == []

    run(judge, scenario())
    assert server.uploads == [video.sha256]
    assert [call.media_sha256 for call in server.calls] == [video.sha256] * 5
    assert server.rejected == []


def test_a_video_of_several_chunks_arrives_whole_and_once(server, judge, video, tmp_path):
    padding = struct.pack(">I4s", 9_000_008, b"free") + bytes(9_000_000)
    (path := tmp_path / "large.mp4").write_bytes(video.path.read_bytes() + padding)
    large = video_of(path)
    run(judge, ask(judge, large))
    assert server.uploads == [large.sha256]
    assert server.bytes_received < 1.01 * large.info.size


def test_close_leaves_nothing_behind(server, judge, video, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    run(judge, judge.prepare(video))
    assert (server.uploads, server.live_files) == ([video.sha256], [])
    assert list(tmp_path.iterdir()) == []
    assert video.path.exists()


def test_one_callers_cancellation_does_not_break_the_others(server, judge, video):
    async def scenario():
        first, second = (asyncio.create_task(ask(judge, video)) for _ in range(2))
        await asyncio.sleep(0)
        first.cancel()
        await second

    run(judge, scenario())
    assert (len(server.uploads), len(server.calls)) == (1, 1)


def test_an_upload_that_is_still_processing_is_deleted_on_close(server, judge, video):
    server.processing_time = 3600

    async def scenario():
        preparing = asyncio.create_task(judge.prepare(video))
        await until(lambda: server.live_files)
        preparing.cancel()

    run(judge, scenario())
    assert server.live_files == []


def test_processing_has_a_deadline(server, judge, video):
    server.processing_time = 3600
    # Once the video is there, so that a slow machine's upload is not what times out.
    server.file_fault = lambda step: setattr(judge, "timeout", 0.03) if step == "chunk" else None
    with pytest.raises(JudgeError, match="still processing"):
        run(judge, judge.prepare(video))
    assert server.live_files == []


def test_failed_processing_gets_one_more_try(server, judge, video):
    server.failing_uploads = 1
    run(judge, ask(judge, video))
    assert (len(server.uploads), len(server.calls), server.live_files) == (2, 1, [])


def test_a_video_that_fails_twice_is_not_sent_again_for_each_question(server, judge, video):
    server.failing_uploads = 99

    async def scenario():
        for _ in range(3):
            with pytest.raises(JudgeError, match="could not process") as caught:
                await ask(judge, video)
            assert type(caught.value) is JudgeError

    run(judge, scenario())
    assert (len(server.uploads), server.calls, server.live_files) == (2, [], [])


@pytest.mark.parametrize(
    ("step", "fault"),
    [
        ("start", Fault.overloaded),
        ("start", Fault.web_page),
        ("chunk", Fault.drop),
        ("chunk", Fault.web_page),
    ],
)
def test_a_broken_upload_is_tried_again_by_the_next_prepare(step, fault, server, judge, video):
    fail_once(server, step, fault)

    async def scenario():
        with pytest.raises(TransientError) as caught:
            await judge.prepare(video)
        assert not caught.value.maybe_billed
        await ask(judge, video)

    run(judge, scenario())
    assert (len(server.calls), server.live_files) == (1, [])


@pytest.mark.parametrize("step", ["start", "chunk"])
def test_the_timeout_bounds_an_upload(step, server, video):
    fail_once(server, step, Fault.trickle)
    judge = judge_of(GEMINI, timeout=0.15)
    with pytest.raises(TransientError, match="--stevo-timeout") as caught:
        run(judge, judge.prepare(video))
    assert not caught.value.maybe_billed


@pytest.mark.parametrize("step", ["get", "delete"])
def test_a_fault_in_a_poll_or_a_deletion_is_ridden_out(step, server, judge, video):
    fail_once(server, step, Fault.overloaded)
    run(judge, ask(judge, video))
    assert (len(server.uploads), server.live_files) == (1, [])


def test_a_bad_key_stops_the_run_at_the_upload(server, judge, video, monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", "another-key")
    with pytest.raises(FatalError, match="GOOGLE_API_KEY"):
        run(judge, judge.prepare(video))


def test_an_expired_upload_is_sent_again_once_for_all_callers(server, judge, video):
    async def ask_with_a_retry():
        try:
            await ask(judge, video)
        except TransientError:
            await ask(judge, video)

    async def scenario():
        await ask(judge, video)
        for _ in range(2):
            server.expire_files()
            await asyncio.gather(*(ask_with_a_retry() for _ in range(4)))

    run(judge, scenario())
    assert (len(server.uploads), len(server.calls), server.live_files) == (3, 9, [])


def test_a_fresh_upload_that_is_denied_again_points_to_billing(server, judge, video):
    server.respond = lambda call: Fault.raw(403, {"error": {"code": 403, "status": "PERMISSION_DENIED"}})

    async def scenario():
        with pytest.raises(TransientError):
            await ask(judge, video)
        await ask(judge, video)

    with pytest.raises(FatalError, match="billing"):
        run(judge, scenario())
    assert (len(server.uploads), server.live_files) == (2, [])
