import asyncio
import os
import struct
import tempfile

import google.auth
import pytest
from google.auth.exceptions import DefaultCredentialsError
from google.oauth2.credentials import Credentials

from stevo_plugin.judges import FatalError, JudgeError
from stevo_plugin.judges.gemini import vertex
from tests.judges.asking import VERTEX, ask, ask_once, judge_of, run, video_of
from tests.support.judge_server import KEY


def padded(video, path, size):
    path.write_bytes(video.path.read_bytes() + struct.pack(">I4s", size + 8, b"free") + os.urandom(size))
    return video_of(path)


def test_a_project_signs_in_with_credentials(server, video, monkeypatch):
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "lab")
    monkeypatch.setenv("GOOGLE_API_KEY", "a key for another service")
    judge = vertex.VertexJudge("gemini-4-hydrogen", credentials=Credentials(token=KEY))
    run(judge, ask(judge, video))
    assert (server.calls[0].media_sha256, server.uploads) == (video.sha256, [])


def test_without_credentials_the_message_says_how_to_sign_in(server, video, monkeypatch):
    def none_found(**options):
        raise DefaultCredentialsError

    monkeypatch.setattr(google.auth, "default", none_found)
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "lab")
    with pytest.raises(FatalError, match="gcloud auth"):
        ask_once(VERTEX, video)


def test_concurrent_calls_each_carry_their_own_video_whole(server, video, tmp_path):
    videos = [padded(video, tmp_path / f"{extra}.mp4", 500_000 + extra) for extra in range(3)]
    judge = judge_of(VERTEX)

    async def scenario():
        await asyncio.gather(*(ask(judge, each) for each in videos))

    run(judge, scenario())
    assert {call.media_sha256 for call in server.calls} == {each.sha256 for each in videos}


def test_a_video_over_the_inline_limit_is_encoded_again_and_removed_on_release(
    server, video, tmp_path, monkeypatch
):
    large = padded(video, tmp_path / "large.mp4", 200_000)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(vertex, "INLINE_BYTES", 100_000)
    judge = judge_of(VERTEX)

    async def scenario():
        await ask(judge, large)
        await judge.release(large)
        assert list(scratch.iterdir()) == []

    run(judge, scenario())
    assert server.bytes_received < 100_000
    assert server.calls[0].media_tokens == judge.media_tokens(large)


def test_a_video_that_cannot_be_made_to_fit_costs_no_call(server, video, monkeypatch):
    monkeypatch.setattr(vertex, "INLINE_BYTES", 100)
    with pytest.raises(JudgeError, match="over the judge's limit"):
        ask_once(VERTEX, video)
    assert server.calls == []
