"""A ballot is one vote that has been, or could be, asked for. Its key is where the vote is stored."""

from dataclasses import dataclass, replace

from stevo_plugin.criteria.criterion import Question
from stevo_plugin.digests import json_sha256
from stevo_plugin.judges.interface import Judge, Request, Tokens
from stevo_plugin.voting.ensemble import identity

ASSUMED_OUTPUT_TOKENS = 1000
_ASSUMED_MEDIA_TOKENS = 3000


@dataclass(frozen=True)
class Ballot:
    judge: Judge
    question: Question
    request: Request
    stem: str
    index: int = 0

    @classmethod
    def first(cls, judge: Judge, question: Question, request: Request) -> "Ballot":
        # A prediction leaves the settings out, so that every run of a judge shares one expected process.
        who = identity(judge) if question.answer["type"] == "boolean" else [judge.provider, judge.model]
        schema = [request.schema, list(request.schema["properties"])]
        return cls(judge, question, request, json_sha256([request.media.sha256, request.prompt, schema, who]))

    def numbered(self, index: int) -> "Ballot":
        return replace(self, index=index) if index else self

    @property
    def predicts(self) -> bool:
        return bool(self.question.answer["type"] != "boolean")

    @property
    def key(self) -> str:
        return f"{self.stem}-{self.index}"

    def likely_tokens(self) -> Tokens:
        media = self.judge.media_tokens(self.request.media)
        text = len(self.request.prompt) // 4
        return Tokens(
            input=text + (_ASSUMED_MEDIA_TOKENS if media is None else media),
            output=min(ASSUMED_OUTPUT_TOKENS, self.judge.max_output_tokens),
        )

    def most_tokens(self) -> Tokens:
        return Tokens(input=2 * self.likely_tokens().input, output=self.judge.max_output_tokens)
