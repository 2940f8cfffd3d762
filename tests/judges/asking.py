"""Driving a judge as the harness does."""

import asyncio

from stevo_plugin.digests import file_sha256
from stevo_plugin.judges import Image, JudgeSettings, Request, Video, make_judge
from stevo_plugin.video.check import check_video
from tests.support.judge_server import Fault

GEMINI = "gemini:gemini-3.1-pro-preview"
VERTEX = "vertex:gemini-3.1-pro-preview"
OPENAI = "openai:Qwen/Qwen3-VL:8b"
ANTHROPIC = "anthropic:claude-sonnet-5-5"
SPECS = (GEMINI, VERTEX, OPENAI, ANTHROPIC)
PROMPT = "Does the cup stay the same cup?"
SCHEMA = {
    "type": "object",
    "properties": {"notes": {"type": "string"}, "coherence": {"type": "boolean"}},
    "required": ["notes", "coherence"],
    "additionalProperties": False,
}


def video_of(path):
    return Video(path=path, sha256=file_sha256(path), info=check_video(path))


def image_of(path):
    return Image(path=path, sha256=file_sha256(path))


def judge_of(spec, **settings):
    return make_judge(spec, JudgeSettings(**settings))


def request_for(media, prompt=PROMPT):
    return Request(question="coherence", prompt=prompt, schema=SCHEMA, media=media)


def refusal(status, message):
    return Fault.raw(status, {"error": {"message": message}})


def reply_limit(call):
    fields = call.body | call.body.get("generationConfig", {})
    return fields.get("max_completion_tokens") or fields.get("max_tokens") or fields.get("maxOutputTokens")


async def ask(judge, media, prompt=PROMPT):
    if isinstance(media, Video):
        await judge.prepare(media)
    return await judge.ask(request_for(media, prompt))


def run(judge, scenario):
    """Awaits the coroutine `scenario`, then closes the judge."""

    async def main():
        try:
            async with asyncio.timeout(120):  # A first call imports its SDK, which is slow on a busy machine.
                return await scenario
        finally:
            await judge.close()

    return asyncio.run(main())


def ask_once(spec, media, **settings):
    judge = judge_of(spec, **settings)
    return run(judge, ask(judge, media))


async def until(condition):
    while not condition():
        await asyncio.sleep(0.005)
