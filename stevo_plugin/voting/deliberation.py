"""One item's way from questions to verdicts. It says which votes it needs and makes no call itself."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count

from stevo_plugin.criteria.criterion import Facts, Question
from stevo_plugin.criteria.prompts import Rubrics, prediction_facts
from stevo_plugin.judges.interface import Abstention, Image, Request, Video
from stevo_plugin.voting.ballot import Ballot
from stevo_plugin.voting.judgement import Finding, Judgement, Matter, Prediction
from stevo_plugin.voting.media import Media
from stevo_plugin.voting.overwrite import Overwrite
from stevo_plugin.voting.store import Vote, VoteStore
from stevo_plugin.voting.tally import Tally


@dataclass
class Chamber:
    """What all of a run's deliberations share."""

    store: VoteStore
    media: Media
    rubrics: Rubrics
    all_votes: bool = False
    overwrite: Overwrite | None = None
    adopted: Mapping[int, Mapping[str, Vote]] = field(default_factory=dict)
    """By account, predictions from a baseline or the run folder. They come before the store's."""

    def stored(self, ballot: Ballot, account: int) -> Vote | None:
        name = ballot.question.name
        if ballot.predicts:
            adopted = self.adopted.get(account, {}).get(ballot.key)
            return adopted or self.store.predictions.vote(ballot.key, name, str)
        if self._outdated(ballot):
            return None
        return self.store.votes.vote(ballot.key, name, bool)

    def keep(self, ballot: Ballot, vote: Vote) -> Vote:
        if ballot.predicts:
            return self.store.predictions.publish(ballot.key, vote, ballot.question.name)
        if not self.overwrite:
            return self.store.votes.publish(ballot.key, vote, ballot.question.name)
        self.store.votes.replace(ballot.key, vote)
        return vote

    def discard_outvoted(self, first: Ballot) -> None:
        """After voting afresh, an older vote must not come back when a later run wants more of them."""
        for ballot in map(first.numbered, count()):
            if self._outdated(ballot) and not self.store.votes.discard(ballot.key):
                return

    def _outdated(self, ballot: Ballot) -> bool:
        return self.overwrite is not None and not self.overwrite.is_fresh(self.store.votes.path(ballot.key))


class _Poll:
    """The votes on one question."""

    def __init__(self, question: Question, request: Request, matter: Matter, chamber: Chamber) -> None:
        self.question, self.prompt, self.mode = question, request.prompt, matter.ensemble.mode
        self.firsts = [Ballot.first(judge, question, request) for judge in matter.ensemble.judges]
        self.ballots = [
            first.numbered(index) for first in self.firsts for index in range(matter.ensemble.size)
        ]
        self.cast_all = chamber.all_votes or len(self.firsts) > 1
        self.votes = {b.key: vote for b in self.ballots if (vote := chamber.stored(b, matter.account))}
        self.failure: Exception | None = None

    @property
    def tally(self) -> Tally:
        yes = sum(vote.answer[self.question.name] for vote in self.votes.values())
        return Tally(yes, len(self.votes), len(self.ballots))

    def uncast(self) -> list[Ballot]:
        return [ballot for ballot in self.ballots if ballot.key not in self.votes]

    def needed(self) -> list[Ballot]:
        if self.failure:
            return []
        return self.uncast() if self.cast_all else self.uncast()[: self.tally.still_needed(self.mode)]

    def finding(self) -> Finding | None:
        if isinstance(self.failure, Abstention):
            return Finding(None, abstention=str(self.failure))
        if self.failure or self.needed():
            return None
        votes = tuple(self.votes[ballot.key] for ballot in self.ballots if ballot.key in self.votes)
        return Finding(self.tally.verdict(self.mode), self.tally, self.prompt, votes)


class Deliberation:
    """Call `needed`, `record` each of those ballots, and repeat until none is needed; then `judgement`."""

    def __init__(self, matter: Matter, video: Video, chamber: Chamber) -> None:
        self._matter, self._video, self._chamber = matter, video, chamber
        self._facts = matter.criterion.facts(matter.case)
        self._settled: dict[str, Finding] = {}
        self._to_ask: list[Question] = []
        self._polls: list[_Poll] = []
        self._forecast: Ballot | None = None
        self._prediction: Prediction | None = None
        self._error: str | None = None
        for question in matter.criterion.questions:
            self._triage(question)
        if self._to_ask:
            self._start()

    def needed(self) -> list[Ballot]:
        if self._forecast:
            return [self._forecast]
        return [ballot for poll in self._polls for ballot in poll.needed()]

    def record(self, ballot: Ballot, outcome: Vote | Exception) -> None:
        if ballot.predicts:
            self._forecast = None
            if isinstance(outcome, Vote):
                self._predicted(ballot, outcome)
            else:
                self._error = str(outcome)
            return
        poll = next(poll for poll in self._polls if poll.question is ballot.question)
        if isinstance(outcome, Vote):
            poll.votes[ballot.key] = outcome
        elif poll.failure is None or isinstance(poll.failure, Abstention):
            poll.failure = outcome
        if self._chamber.overwrite and poll.finding() and not poll.failure:
            for first in poll.firsts:
                self._chamber.discard_outvoted(first)

    def judgement(self) -> Judgement:
        found = self._settled | {poll.question.name: f for poll in self._polls if (f := poll.finding())}
        failures = [str(poll.failure) for poll in self._polls if poll.question.name not in found]
        return Judgement(
            findings={name: found[name] for name in self._matter.criterion.verdict_names if name in found},
            error=self._error or next(iter(failures), None),
            video_sha256=self._video.sha256,
            prediction=self._prediction,
        )

    def outlook(self) -> Iterator[tuple[Ballot, bool]]:
        """Every ballot that may yet be cast, and whether it surely will be."""
        polls = self._polls
        if self._forecast:
            yield self._forecast, True
            polls = self._new_polls(self._facts | {self._forecast.question.name: self._forecast.key})
        for poll in polls:
            sure = {ballot.key for ballot in poll.needed()}
            yield from ((ballot, ballot.key in sure) for ballot in poll.uncast() if sure)

    def _triage(self, question: Question) -> None:
        unable = [judge.name for judge in self._matter.ensemble.judges if not judge.answers(question.name)]
        if question.request and self._facts[question.request].lower() == "none":
            self._settled[question.name] = Finding(True, Tally(0, 0, 0))
        elif unable:
            self._settled[question.name] = Finding(
                None, abstention=f"{unable[0]} cannot answer {question.name}"
            )
        else:
            self._to_ask.append(question)

    def _start(self) -> None:
        question, judge = self._matter.criterion.prediction, self._matter.ensemble.judges[0]
        if question is None or not judge.answers(question.name):
            self._polls = self._new_polls(self._facts | ({question.name: ""} if question else {}))
            return
        task = self._matter.case.task
        frame = task.frame if task else None
        digest = self._chamber.media.digest(frame)
        if frame is None or digest is None:
            where = f" beside {task.file}" if task else ""
            self._error = f"There is no readable initial frame{where}. Add it, or run `stevo fetch`."
            return
        request = self._request(question, prediction_facts(self._facts), Image(path=frame, sha256=digest))
        ballot = Ballot.first(judge, question, request)
        if vote := self._chamber.stored(ballot, self._matter.account):
            self._predicted(ballot, vote)
        else:
            self._forecast = ballot

    def _predicted(self, ballot: Ballot, vote: Vote) -> None:
        self._prediction = Prediction(ballot.key, ballot.request.prompt, vote)
        name = ballot.question.name
        self._polls = self._new_polls(self._facts | {name: vote.answer[name].strip()})

    def _new_polls(self, facts: Facts) -> list[_Poll]:
        return [
            _Poll(question, self._request(question, facts, self._video), self._matter, self._chamber)
            for question in self._to_ask
        ]

    def _request(self, question: Question, facts: Facts, media: Video | Image) -> Request:
        return Request(
            question=question.name,
            prompt=self._chamber.rubrics.prompt(question, facts),
            schema=question.schema,
            media=media,
            hiding=facts.get("hiding", "none"),
        )
