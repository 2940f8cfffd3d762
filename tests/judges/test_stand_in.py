"""The stand-in refuses what the services would, so a judge that passes against it has sent the media."""

import base64
import json
from dataclasses import replace
from functools import reduce
from operator import getitem

import httpx2
import pytest

from stevo_plugin.judges import JudgeError
from tests.judges.asking import ANTHROPIC, GEMINI, OPENAI, VERTEX, ask, ask_once, judge_of, run
from tests.support.judge_server import KEY, Fault

GENERATE = "/v1beta/models/m:generateContent"


def contents(*parts):
    return {"contents": [{"parts": [*parts, {"text": "Well?"}]}]}


def inline(data, mime_type="video/mp4"):
    return {"inlineData": {"data": base64.urlsafe_b64encode(data).decode(), "mime_type": mime_type}}


def test_requests_without_usable_media_are_refused(server, video):
    whole = inline(video.path.read_bytes())
    bodies = [
        contents(),
        contents(inline(b"not a video")),
        contents(inline(video.path.read_bytes(), "video/x-matroska")),
        contents(whole | {"videoMetadata": {"fps": 99}}),
        contents(whole) | {"generationConfig": {"candidateCount": 3}},
        contents({"fileData": {"file_uri": "https://files.invalid/files/gone", "mime_type": "video/mp4"}}),
        contents(whole),
    ]
    with httpx2.Client(base_url=server.url, headers={"x-goog-api-key": KEY}) as client:
        assert [client.post(GENERATE, json=body).status_code for body in bodies] == [400] * 5 + [403, 200]
    assert (len(server.rejected), len(server.calls), server.connections) == (6, 1, 1)


@pytest.mark.parametrize(
    ("spec", "path", "value"),
    [
        (VERTEX, ["serviceTier"], "flex"),
        (VERTEX, ["generationConfig", "mediaResolution"], "LOW"),
        (VERTEX, ["contents", 0, "parts", 0, "inlineData", "fps"], 2),
        (GEMINI, ["generationConfig", "maxTokens"], 5),
        (GEMINI, ["contents", 0, "parts", 0, "inlineData", "fps"], 2),
        (OPENAI, ["messages", 0, "content", 1, "cache_control"], {"type": "ephemeral"}),
        (OPENAI, ["reasoning_effort"], "hgh"),
        (ANTHROPIC, ["messages", 0, "content", 1, "cache_control"], {"type": "forever"}),
        (ANTHROPIC, ["output_config", "schema"], {}),
    ],
)
def test_a_field_that_the_vendor_does_not_describe_is_refused(spec, path, value, server, image):
    handle = server.handle

    async def tampered(request):
        if request.method == "GET":  # the question of what a server holds
            return await handle(request)
        body = json.loads(request.body)
        reduce(getitem, path[:-1], body)[path[-1]] = value
        return await handle(replace(request, body=json.dumps(body).encode()))

    server.handle = tampered
    with pytest.raises(JudgeError, match="HTTP 400"):
        ask_once(spec, image)
    assert path[-1] in server.rejected[0]
    assert server.calls == []


def test_repeat_counts_identical_calls_that_were_answered(server, video):
    server.respond = lambda call: Fault.overloaded if len(server.calls) == 2 else call.repeat == 1
    judge = judge_of(GEMINI)

    async def scenario():
        first = await ask(judge, video)
        with pytest.raises(Exception, match="503"):
            await ask(judge, video)
        return [first, await ask(judge, video), await ask(judge, video)]

    assert [json.loads(reply.text)["coherence"] for reply in run(judge, scenario())] == [False, True, False]
