"""A user's working folder, judged through the engine by a judge in this process: no pytest, SDK or server."""

import asyncio
import json
from dataclasses import dataclass

import pytest

from stevo_plugin.api import evaluate
from stevo_plugin.criteria.protocols import QUESTIONS
from stevo_plugin.digests import file_sha256
from stevo_plugin.judges import Judge, Reply, Tokens
from stevo_plugin.voting import caller, governor
from tests.support.project import TASKS, UserFolder


@dataclass(frozen=True)
class Asked:
    question: str
    media_sha256: str
    prompt: str
    repeat: int
    """How often the same was asked before."""


def good_answer(asked):
    return QUESTIONS[asked.question].good if asked.question in QUESTIONS else True


class ScriptedJudge(Judge):
    """`respond` gives a verdict, the reply's own text, a whole Reply, or an exception to raise."""

    provider = "gemini"

    def __init__(self, model="gemini-3.1-pro-preview", settings=None, *, respond=good_answer):
        super().__init__(model, settings)
        self.respond, self.calls, self.held, self.most_held = respond, [], set(), 0
        self.tokens, self.missing, self.closed = Tokens(input=1000, output=200), None, 0

    def missing_setup(self):
        return self.missing

    async def prepare(self, video):
        self.held.add(video.sha256)
        self.most_held = max(self.most_held, len(self.held))

    async def release(self, video):
        self.held.discard(video.sha256)

    async def close(self):
        self.closed += 1

    async def ask(self, request):
        same = (request.question, request.media.sha256, request.prompt)
        asked = Asked(*same, sum((c.question, c.media_sha256, c.prompt) == same for c in self.calls))
        self.calls.append(asked)
        await asyncio.sleep(0)
        answer = self.respond(asked)
        if isinstance(answer, BaseException):
            raise answer
        if isinstance(answer, Reply):
            return answer
        return Reply(
            text=answer if isinstance(answer, str) else reply_to(request, answer), tokens=self.tokens
        )


def reply_to(request, verdict):
    def value(name, schema):
        if schema["type"] == "boolean":
            return verdict and name == request.question
        return schema["enum"][0] if "enum" in schema else f"The account of {name}."

    return json.dumps({name: value(name, each) for name, each in request.schema["properties"].items()})


class Workspace(UserFolder):
    def __init__(self, path, tasks=TASKS):
        super().__init__(path, tasks)
        self.judge = ScriptedJudge()

    def evaluate(self, outputs="outputs/run", **options):
        """`calls` then holds this run's calls."""
        before = len(self.judge.calls)
        try:
            return evaluate(outputs, **{"judge": self.judge} | options)
        finally:
            self.calls = self.judge.calls[before:]

    @property
    def questions(self):
        return [call.question for call in self.calls]

    def answer(self, **by_task):
        """For example `ice_curtain={"state_evol": False}`. Every other answer is the good one."""
        by_video = {file_sha256(self.outputs / f"{task_id}.mp4"): each for task_id, each in by_task.items()}
        self.judge.respond = lambda asked: by_video.get(asked.media_sha256, {}).get(
            asked.question, good_answer(asked)
        )


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr(caller, "_JITTERED_WAIT", lambda state: 0)
    monkeypatch.setattr(governor, "_FIRST_PAUSE", 0)


@pytest.fixture
def workspace(tmp_path, monkeypatch, no_waiting):
    monkeypatch.chdir(tmp_path)
    return Workspace(tmp_path)
