"""Tiny rollouts, their task, and a judge that knows each by its brightness."""

import asyncio

import numpy as np

from stevo_plugin.api import Task
from stevo_plugin.criteria.protocols import QUESTIONS
from stevo_plugin.judges import Judge, Reply, Tokens, Video
from tests.support.workspace import reply_to

PROMPT = "A hand lets go of the ball; a curtain hides it. After a pause, the curtain rises."


def rollout(level=0, frames=6):
    return np.full((frames, 16, 24, 3), level, np.uint8)


TASK = Task(PROMPT, image=rollout(9)[0], trigger="A hand lets go of the ball.")


class MemoryJudge(Judge):
    """`votes[level][question]` has each vote in turn: good, bad, in doubt ("?") or an exception to raise."""

    provider = "gemini"
    reads_memory = True

    def __init__(self, votes=None):
        super().__init__("gemini-3.1-pro-preview")
        self.votes, self.calls, self.held = votes or {}, [], set()
        self.in_flight = self.most_in_flight = 0
        self.waits_for = lambda level, question: False

    def questions(self, level=0):
        return [question for each, question in self.calls if each == level]

    async def prepare(self, video):
        self.held.add(video.sha256)

    async def release(self, video):
        self.held.discard(video.sha256)

    async def ask(self, request):
        name, media = request.question, request.media
        level = int(media.clip.frames[0][0, 0, 0]) if isinstance(media, Video) else None
        script = self.votes.get(level, {}).get(name, "+")
        vote = script[self.calls.count((level, name)) % len(script)]
        self.calls.append((level, name))
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            await asyncio.sleep(0)
            while self.waits_for(level, name):
                await asyncio.sleep(0.001)
        finally:
            self.in_flight -= 1
        if isinstance(vote, Exception):
            raise vote
        good = QUESTIONS[name].good if name in QUESTIONS else True
        text = reply_to(request, good != (vote == "-")).replace("account of notes", f"vote was {vote}")
        warning = "The video may not have arrived." if vote == "?" else None
        return Reply(text=text, tokens=Tokens(input=1000, output=200), warning=warning)
