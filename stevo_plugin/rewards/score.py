"""The staged reward: from the votes on a rollout's stages to its `Score`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from stevo_plugin.criteria.stages import STAGES, Stage
from stevo_plugin.errors import SetupError, failure_text
from stevo_plugin.voting.deliberation import Poll


@dataclass(frozen=True)
class Score:
    reward: float | None
    """From 0 to 1. None if the judge gave no verdict, which says nothing about the video."""
    stage: Stage | None
    """The first stage that the video did not pass: it failed there or, with no reward, was left undecided."""
    verdicts: dict[str, bool | None] = field(default_factory=dict)
    """The raw answer to each question that was asked. True is bad for the one about physics."""
    votes: dict[str, list[bool]] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    error: str | None = None
    """Why there is no reward."""


class ScoringStopped(SetupError):
    """A fault would hit every call, such as a refused key or a spent budget."""

    def __init__(self, message: str, scores: Sequence[Score] = ()) -> None:
        super().__init__(message)
        self.scores = list(scores)
        """One for each video, so that the rewards that were paid for are not lost."""


@dataclass(frozen=True)
class StageVotes:
    """One stage of one rollout, once its voting is over."""

    poll: Poll
    prediction: Poll | None = None
    """The one that its question rests on."""

    @property
    def doubt(self) -> str | None:
        if self.prediction and self.prediction.doubt:
            return self.prediction.doubt
        return self.poll.doubt

    @property
    def error(self) -> str | None:
        """Why it has no verdict that can be trained on."""
        for poll in filter(None, (self.prediction, self.poll)):
            if poll.failure:
                return failure_text(poll.failure)
        return self.doubt

    @property
    def verdict(self) -> bool | None:
        return None if self.error else self.poll.verdict

    @property
    def passed(self) -> bool:
        return self.verdict is self.poll.question.good

    @property
    def good_share(self) -> float:
        """Of the planned votes, so that it does not depend on when the voting stopped."""
        return self.poll.tally.voting(self.poll.question.good) / self.poll.planned

    @property
    def needs_every_vote(self) -> bool:
        """A failed stage's share is the reward, so only a majority with no dissent ends its voting early."""
        if self.error or self.passed:
            return False
        return self.good_share > 0 or 2 * self.poll.tally.cast <= self.poll.planned

    @property
    def reason(self) -> str:
        """That of the first vote on the winning side."""
        name = self.poll.question.name
        agreeing = (vote for vote in self.poll.votes if vote.answer[name] is self.verdict)
        return next((str(vote.answer.get("notes") or vote.raw_text) for vote in agreeing), "")


def score_of(asked: Sequence[StageVotes], stages: int) -> Score:
    """`asked` is in order, up to the first that was not passed or beyond. The task has `stages` in all."""
    by_question = {each.poll.question.name: each for each in asked}
    verdicts = {name: each.verdict for name, each in by_question.items()}
    votes = {name: [vote.answer[name] for vote in each.poll.votes] for name, each in by_question.items()}
    reasons = {name: each.reason for name, each in by_question.items()}
    for passed, (name, each) in enumerate(by_question.items()):
        if not each.passed:
            reward = None if each.error else (passed + each.good_share) / stages
            return Score(reward, STAGES[name], verdicts, votes, reasons, each.error)
    return Score(1.0, None, verdicts, votes, reasons)
