import asyncio
import os
import struct
import tempfile

import google.auth
import pytest
from google.auth.exceptions import DefaultCredentialsError
from google.oauth2.credentials import Credentials

from stevo_plugin.judges import FatalError, JudgeError, JudgeSettings, gemini
from stevo_plugin.judges.prices import Prices
from tests.judges.asking import VERTEX, ask, ask_once, image_of, judge_of, run, video_of
from tests.support.judge_server import KEY, Fault


def padded(video, path, size):
    path.write_bytes(video.path.read_bytes() + struct.pack(">I4s", size + 8, b"free") + os.urandom(size))
    return video_of(path)


def test_a_project_signs_in_with_credentials(server, video, monkeypatch):
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "lab")
    monkeypatch.setenv("GOOGLE_API_KEY", "a key for another service")
    judge = gemini.VertexJudge("gemini-4-hydrogen", credentials=Credentials(token=KEY))
    run(judge, ask(judge, video))
    assert (server.calls[0].media_sha256, server.uploads) == (video.sha256, [])


def ask_in_project(monkeypatch, media, settings=None, **variables):
    for name, value in {"GOOGLE_CLOUD_PROJECT": "lab", **variables}.items():
        monkeypatch.setenv(name, value)
    judge = gemini.VertexJudge("gemini-3.1-pro-preview", settings, credentials=Credentials(token=KEY))
    return judge, run(judge, ask(judge, media))


def test_the_judge_has_a_location_of_its_own_which_a_404_names(server, image, monkeypatch):
    server.respond = lambda call: "/locations/global/" in call.path or Fault.retired_model
    with pytest.raises(
        FatalError, match=r"us-central1 \(from GOOGLE_CLOUD_LOCATION.*STEVO_JUDGE_LOCATION=global"
    ):
        ask_in_project(monkeypatch, image, GOOGLE_CLOUD_LOCATION="us-central1")
    assert ask_in_project(monkeypatch, image, STEVO_JUDGE_LOCATION="global")[1].text


@pytest.mark.parametrize(("location", "share"), [("global", 0.5), ("europe-west4", 1)])
def test_flex_is_half_price_only_where_vertex_confirms_it(location, share, server, image, monkeypatch):
    judge, reply = ask_in_project(
        monkeypatch, image, JudgeSettings(tier="flex"), STEVO_JUDGE_LOCATION=location
    )
    standard = (2 * reply.tokens.input + 12 * reply.tokens.output) / 1e6
    assert Prices.load().cost(judge, reply.tokens) == pytest.approx(share * standard)


def test_an_image_over_seven_megabytes_is_encoded_again(server, image, tmp_path):
    (path := tmp_path / "large.png").write_bytes(image.path.read_bytes() + bytes(7_000_000))
    ask_once(VERTEX, image_of(path))
    assert server.bytes_received < 100_000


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
    monkeypatch.setattr(gemini, "INLINE_BYTES", 100_000)
    judge = judge_of(VERTEX)

    async def scenario():
        await ask(judge, large)
        await judge.release(large)
        assert list(scratch.iterdir()) == []

    run(judge, scenario())
    assert server.bytes_received < 100_000
    assert server.calls[0].media_tokens == judge.media_tokens(large)


def test_a_video_that_cannot_be_made_to_fit_costs_no_call(server, video, monkeypatch):
    monkeypatch.setattr(gemini, "INLINE_BYTES", 100)
    with pytest.raises(JudgeError, match="over the judge's limit"):
        ask_once(VERTEX, video)
    assert server.calls == []
