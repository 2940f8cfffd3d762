"""A user's conftest.py, written against release 0.1.0: a judge of their own, as its manual shows it."""

import json
import os
from pathlib import Path

import pytest

from stevo_plugin.judges import FatalError, Image, Judge, JudgeSettings, Reply, Request, Tokens, Video


class AcmeJudge(Judge):
    """Notes each call in calls.txt. ACME_ANSWER=no turns its answers, and ACME_CALLS is its quota."""

    provider = "acme"

    def missing_setup(self) -> str | None:
        return None

    async def ask(self, request: Request) -> Reply:
        assert isinstance(request.media, Image if request.question == "expected_process" else Video)
        assert request.media.path.read_bytes()
        with Path("calls.txt").open("a+") as calls:
            calls.seek(0)
            if len(calls.readlines()) >= int(os.environ.get("ACME_CALLS", "1000")):
                raise FatalError("Acme's quota is spent.")
            print(request.question, file=calls)
        values = {"string": "Acme saw it.", "array": [], "boolean": os.environ.get("ACME_ANSWER") != "no"}
        answer = {
            name: field["enum"][0] if "enum" in field else values[field["type"]]
            for name, field in request.schema["properties"].items()
        }
        return Reply(text=json.dumps(answer), tokens=Tokens(input=1000, output=10))


@pytest.fixture(scope="session")
def stevo_judges():
    return [AcmeJudge("one", JudgeSettings(fps=3))]
