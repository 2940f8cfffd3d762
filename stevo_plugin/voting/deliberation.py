"""One item's way from questions to verdicts. It says which votes it needs, and makes no call itself."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from stevo_plugin.benchmark.submission import Case
from stevo_plugin.criteria.criterion import Criterion, Facts, Question
from stevo_plugin.criteria.prompts import Rubrics, prediction_facts
from stevo_plugin.criteria.replies import is_nonsense, parse_reply
from stevo_plugin.digests import json_sha256
from stevo_plugin.judges.interface import (
    Abstention,
    Image,
    Judge,
    JudgeError,
    Request,
    Sampling,
    UnusableReply,
    Video,
)
from stevo_plugin.voting.ensemble import Ensemble, Tally, identity
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.voting.store import VARIANT, Vote, VoteDir, VoteStore

Purpose = Literal["verdict", "prediction", "diagnosis"]


class Pending(Exception):
    """The vote has been asked for, or will be, in a batch job that has not ended."""


@dataclass(frozen=True, eq=False)
class EvalItem:
    """One case under one criterion, and the ensemble that decides it."""

    case: Case
    criterion: Criterion
    ensemble: Ensemble
    target: int = 0
    """Which of the command's run folders it belongs to."""
    priority: int = 0
    """Lower goes first."""
    picture: Image | None = None
    """The task's initial frame, where that is not a file of the task's own."""


def vote_stem(
    media_sha256: str, prompt: str, question: Question, judge: Mapping[str, Any], purpose: Purpose
) -> str:
    """What the keys of all votes on one request start with. `judge` is an `identity`."""
    # A prediction leaves the settings out, so that every run of a judge shares one expected process.
    who = [judge["provider"], judge["model"]] if purpose == "prediction" else judge
    form = "reference" if question.as_reference else [question.schema, list(question.schema["properties"])]
    return json_sha256([media_sha256, prompt, form, who])


@dataclass(frozen=True)
class Ballot:
    """One vote that has been, or could be, asked for. Its key is where the vote is stored."""

    judge: Judge
    question: Question
    request: Request
    purpose: Purpose
    stem: str
    index: int = 0

    @property
    def key(self) -> str:
        return f"{self.stem}-{self.index}"


@dataclass
class VotingContext:
    """What all of a run's deliberations share."""

    store: VoteStore
    media: MediaCache
    rubrics: Rubrics
    all_votes: bool = False
    diagnose: bool = False
    adopted: Mapping[int, Mapping[str, Vote]] = field(default_factory=dict)
    """By target, predictions from another run or the run folder. They come before the store's."""
    held_verdicts: Mapping[int, Mapping[str, Mapping[str, bool | None]]] = field(default_factory=dict)
    """By target and task id, the run folder's. They stay while the store has their votes."""
    void: Collection[str] = ()
    """The keys of votes that an overwrite is about to take out of the store."""
    rechecking: Collection[Judge] = ()
    """The judges that can be asked again for a stored vote that is in doubt."""
    in_jobs: Collection[str] = ()
    """The keys of votes that batch jobs are bringing, which must not be bought again."""
    reused: set[str] = field(default_factory=set)
    """The names of the judges of which a verdict's vote came from an earlier command."""
    _cast: set[str] = field(default_factory=set)

    def stored(self, ballot: Ballot, target: int) -> Vote | None:
        adopted = self.adopted.get(target, {}).get(ballot.key) if ballot.purpose == "prediction" else None
        if adopted and not adopted.warning and not is_nonsense(adopted.answer, ballot.question):
            return adopted
        if ballot.key in self.void:
            return None
        answer_type = bool if ballot.purpose == "verdict" else str
        vote = self._folder(ballot).vote(ballot.key, ballot.question.name, answer_type)
        if vote is None:
            return None
        lasts = _doubt_lasts(vote, ballot)
        vote = _as_read_today(vote, ballot.question)
        if vote.warning and not lasts and ballot.judge in self.rechecking and ballot.key not in self._cast:
            return None
        if ballot.purpose == "verdict" and ballot.key not in self._cast:
            self.reused.add(vote.judge)
        return vote

    def displaced(self, ballot: Ballot, answer: bool) -> Vote | None:
        """A sound vote with this answer, where a copy of another store has put its own in that place."""
        name = ballot.question.name
        votes = [
            _as_read_today(vote, ballot.question) for vote in self.store.votes.copies(ballot.key, name, bool)
        ]
        return next((vote for vote in votes if vote.answer[name] is answer and not vote.warning), None)

    def store_vote(self, ballot: Ballot, vote: Vote) -> Vote:
        """Returns the vote that stands, which is another process's if that came first."""
        folder = self._folder(ballot)
        stored = _as_read_today(folder.publish(ballot.key, vote, ballot.question.name), ballot.question)
        if stored.warning and stored != vote:  # the one in doubt, which this one was asked to replace
            folder.write(ballot.key, asdict(vote))
            stored = vote
        self._cast.add(ballot.key)
        return stored

    def mark_as_cast(self, keys: Iterable[str]) -> None:
        """Take these votes as cast by this run, so that one in doubt is not asked for again."""
        self._cast.update(keys)

    def forget_cast(self, keys: Iterable[str]) -> None:
        """Their item is over, so a later one asks again for a vote that is in doubt."""
        self._cast.difference_update(keys)

    def _folder(self, ballot: Ballot) -> VoteDir:
        match ballot.purpose:
            case "verdict":
                return self.store.votes
            case "prediction":
                return self.store.predictions
            case "diagnosis":
                return self.store.diagnoses


def _doubt_lasts(vote: Vote, ballot: Ballot) -> bool:
    """Whether asking again would only buy the same doubt."""
    media = ballot.request.media
    return vote.warning is not None and isinstance(media, Video) and ballot.judge.is_too_short(media)


def _as_read_today(vote: Vote, question: Question) -> Vote:
    """Earlier releases stored garbled replies, and drafts among a model's thoughts. Both are in doubt."""
    if not vote.warning and is_nonsense(vote.answer, question):
        return replace(vote, warning=f"{vote.judge} gave a garbled reply. Run again to ask it again.")
    if "</think>" in vote.raw_text and not vote.warning:
        try:
            return replace(vote, answer=parse_reply(vote.raw_text, question))
        except UnusableReply:
            return replace(vote, warning=f"{vote.judge} gave only a draft. Run again to ask it again.")
    return vote


@dataclass(eq=False)
class Poll:
    """The votes on one question. With no ballots, a verdict is true by rule.

    `votes` is empty until the poll is `settled`.
    """

    question: Question
    ballots: list[Ballot] = field(default_factory=list)
    mode: str = "majority"
    cast_all: bool = False
    cast: dict[str, Vote] = field(default_factory=dict)
    """By key."""
    failure: Exception | None = None

    def __post_init__(self) -> None:
        self._count()

    def _count(self) -> None:
        """Once for each vote, because a task report reads these dozens of times."""
        yes = sum(vote.answer[self.question.name] is True for vote in self.cast.values())
        self.tally = Tally(yes, len(self.cast), self.planned)
        self.settled = self.failure is None and not self.needed()
        self.votes = [self.cast[b.key] for b in self.ballots if b.key in self.cast] if self.settled else []

    def uncast(self) -> list[Ballot]:
        return [ballot for ballot in self.ballots if ballot.key not in self.cast]

    def needed(self) -> list[Ballot]:
        if self.failure or not self.ballots:
            return []
        count = self.planned if self.cast_all else self.tally.still_needed(self.mode)
        return self.uncast()[:count] if count else []

    def record(self, ballot: Ballot, outcome: Vote | Exception) -> None:
        if isinstance(outcome, Vote):
            self.cast[ballot.key] = outcome
        elif self.failure is None or isinstance(self.failure, Abstention | Pending):  # an error says more
            self.failure = outcome
        self._count()

    @property
    def doubt(self) -> str | None:
        return next((vote.warning for vote in self.cast.values() if vote.warning), None)

    @property
    def abstained(self) -> bool:
        return isinstance(self.failure, Abstention)

    @property
    def planned(self) -> int:
        return len(self.ballots)

    @property
    def verdict(self) -> bool | None:
        if not self.settled:
            return None
        return self.tally.verdict(self.mode) if self.ballots else True

    @property
    def prompt(self) -> str:
        return self.ballots[0].request.prompt if self.ballots and self.settled else ""

    @property
    def first_answer(self) -> Mapping[str, Any]:
        return next((vote.answer for vote in self.votes), {})

    @property
    def raw_text(self) -> str:
        return next((vote.raw_text for vote in self.votes), "")

    @property
    def notes(self) -> str:
        if self.abstained:
            return f"{str(self.failure).rstrip('.')}."
        if not self.settled:
            return "no verdict."
        if self.planned == 1:
            return str(self.first_answer.get("notes", ""))
        return f"{self.tally}."


class Deliberation:
    """Call `needed`, `record` each of those ballots, and repeat until none is needed. Then read the polls.

    A prediction comes first, then the criterion's questions, and for an item that failed its diagnosis.
    Making one raises VideoError for a video that is made of panes.
    """

    def __init__(self, item: EvalItem, video: Video, context: VotingContext) -> None:
        self.item, self.video, self._context = item, video, context
        context.media.refuse_panes(video, item.case.task.frame if item.case.task else None, item.picture)
        self.prediction: Poll | None = None
        self.polls: dict[str, Poll] = {}
        """By question. Those that wait for the prediction are absent."""
        self.diagnosis: Poll | None = None
        self._diagnoses = context.diagnose or item.ensemble.judges[0].screening  # which is free
        self._facts = item.criterion.facts(item.case)
        self._to_ask: list[Question] = []
        for question in item.criterion.questions:
            self._sort_out(question)
        if self._to_ask:
            self.prediction = self._prediction_poll()
            self._advance()

    def needed(self) -> list[Ballot]:
        polls = [self.prediction, *self.polls.values(), self.diagnosis if self._diagnoses else None]
        return [ballot for poll in polls if poll for ballot in poll.needed()]

    def record(self, ballot: Ballot, outcome: Vote | Exception) -> None:
        polls = (self.prediction, *self.polls.values(), self.diagnosis)
        next(poll for poll in polls if poll and poll.question is ballot.question).record(ballot, outcome)
        self._advance()

    @property
    def failures(self) -> list[Exception]:
        """What kept a question from its verdict. Neither an abstention nor a diagnosis is among them."""
        found = [self.prediction.failure] if self.prediction and self.prediction.failure else []
        return found + [poll.failure for poll in self.polls.values() if poll.failure and not poll.abstained]

    def outlook(self) -> Iterator[tuple[Ballot, bool]]:
        """Every ballot that may yet be cast, and whether it surely will be."""
        polls, facts = list(self.polls.values()), self._facts
        if self.prediction and (waiting := self.prediction.needed()):
            yield waiting[0], True
            facts = facts | {self.prediction.question.name: waiting[0].key}
            polls += [self._poll(question, facts) for question in self._to_ask]
        for poll in polls:
            sure = {ballot.key for ballot in poll.needed()}
            if sure:
                yield from ((ballot, ballot.key in sure) for ballot in poll.uncast())
        if self._diagnoses:
            undecided = any(poll.needed() for poll in polls)
            diagnosis = self._diagnosis_poll(facts) if undecided else self.diagnosis
            if diagnosis:
                yield from ((ballot, not undecided) for ballot in diagnosis.needed())

    def sampling_for(self, judge: Judge, question: Question) -> Sampling | None:
        """None where the judge is shown its usual frames, or the reference's."""
        if question.as_reference:
            return None
        return judge.sampling_for_hiding(self.video)

    def _sort_out(self, question: Question) -> None:
        unable = [judge.name for judge in self.item.ensemble.judges if not judge.answers(question.name)]
        if question.is_true_by_rule(self._facts):
            self.polls[question.name] = Poll(question)
        elif unable:
            failure = Abstention(f"{unable[0]} cannot answer {question.name}")
            self.polls[question.name] = Poll(question, failure=failure)
        else:
            self._to_ask.append(question)

    def _advance(self) -> None:
        if self.prediction and self.prediction.settled and (doubt := self.prediction.doubt):
            # Votes that were held to it would be bought only to be thrown away.
            self.prediction.record(self.prediction.ballots[0], JudgeError(doubt))
        if self._to_ask and (self.prediction is None or self.prediction.settled):
            if self.prediction:
                name = self.prediction.question.name
                self._facts = self._facts | {name: self.prediction.first_answer[name].strip()}
            self.polls |= {question.name: self._poll(question, self._facts) for question in self._to_ask}
            self._to_ask = []
        if self.item.criterion.diagnosis and self.diagnosis is None and self._has_failed():
            self.diagnosis = self._diagnosis_poll(self._facts)

    def _has_failed(self) -> bool:
        return any(poll.verdict is (not poll.question.good) for poll in self.polls.values())

    def _prediction_poll(self) -> Poll | None:
        """None where the task gives the prediction, or the judge needs none."""
        question, task = self.item.criterion.prediction, self.item.case.task
        if question is None or self._facts[question.name]:
            return None
        if not self.item.ensemble.judges[0].answers(question.name):
            return None
        image = self.item.picture or self._context.media.image(task.frame if task else None)
        if image is None:
            where = f" beside {task.file}" if task else ""
            missing = f"There is no readable initial frame{where}. Add it, or run `stevo fetch`."
            return Poll(question, failure=FileNotFoundError(missing))
        return self._poll(question, prediction_facts(self._facts), "prediction", image)

    def _diagnosis_poll(self, facts: Facts) -> Poll | None:
        question = self.item.criterion.diagnosis
        if question is None or not self.item.ensemble.judges[0].answers(question.name):
            return None
        return self._poll(question, facts, "diagnosis")

    def _poll(
        self, question: Question, facts: Facts, purpose: Purpose = "verdict", image: Image | None = None
    ) -> Poll:
        """A verdict takes the whole ensemble. Anything else is one answer of its first judge."""
        ensemble, context = self.item.ensemble, self._context
        judges = ensemble.judges if purpose == "verdict" else ensemble.judges[:1]
        size = ensemble.size if purpose == "verdict" else 1
        media = image or self.video
        request = Request(
            question=question.name,
            prompt=context.rubrics.prompt(question, facts),
            schema={} if question.as_reference else question.schema,
            media=replace(media, as_reference=True) if question.as_reference else media,
            hiding=facts.get("hiding", "none"),
        )
        ballots = []
        for judge in judges:
            asked = request
            stem = vote_stem(request.media.sha256, request.prompt, question, identity(judge), purpose)
            if image is None and (sampling := self.sampling_for(judge, question)):
                asked = replace(request, media=replace(self.video, sampling=sampling))
                stem += VARIANT + json_sha256(asdict(sampling))[:12]
            ballots += [Ballot(judge, question, asked, purpose, stem, index) for index in range(size)]
        cast = {b.key: vote for b in ballots if (vote := context.stored(b, self.item.target))}
        cast_all = context.all_votes or len(judges) > 1
        poll = Poll(question, ballots, ensemble.mode, cast_all, cast)
        return self._with_own_votes(poll) if purpose == "verdict" else poll

    def _with_own_votes(self, poll: Poll) -> Poll:
        """Another store's votes on the same video do not change a verdict that the run folder has."""
        name, context = poll.question.name, self._context
        held = context.held_verdicts.get(self.item.target, {}).get(self.item.case.id, {}).get(name)
        if held is None or poll.verdict == held:
            return poll
        cast = dict(poll.cast)
        for ballot in poll.ballots:
            if ballot.key in cast and cast[ballot.key].answer[name] is not held:
                cast[ballot.key] = context.displaced(ballot, held) or cast[ballot.key]
        restored = replace(poll, cast=cast)
        return restored if restored.verdict == held else poll
