"""Putting questions to the screening judge through the Judge interface."""

import asyncio
import json
from typing import get_args

from stevo_plugin.criteria.protocols import QUESTIONS
from stevo_plugin.digests import file_sha256
from stevo_plugin.judges import Request, Video, make_judge
from stevo_plugin.video.check import check_video
from stevo_plugin.video.signals.findings import FailureMode

DIAGNOSIS = {
    "type": "object",
    "properties": {
        **{name: {"type": "string"} for name in ("before", "after", "notes")},
        "failure_mode": {"type": "string", "enum": list(get_args(FailureMode))},
    },
}


def screened(path, hiding):
    """Whether the video passes state progress, and its diagnosis."""
    judge, video = make_judge("screen"), Video(path=path, sha256=file_sha256(path), info=check_video(path))

    async def ask(question, schema):
        request = Request(question=question, prompt="", schema=schema, media=video, hiding=hiding)
        return json.loads((await judge.ask(request)).text)[question]

    async def both():
        return await ask("state_evol", QUESTIONS["state_evol"].schema), await ask("failure_mode", DIAGNOSIS)

    return asyncio.run(both())
