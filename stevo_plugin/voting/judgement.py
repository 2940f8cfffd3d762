"""What the voting hands on about one item."""

from dataclasses import dataclass, field

from stevo_plugin.benchmark.submission import Case
from stevo_plugin.criteria.criterion import Criterion
from stevo_plugin.voting.ensemble import Ensemble
from stevo_plugin.voting.store import Vote
from stevo_plugin.voting.tally import Tally


@dataclass(frozen=True, eq=False)
class Matter:
    """One case under one criterion, and the ensemble that decides it."""

    case: Case
    criterion: Criterion
    ensemble: Ensemble
    account: int = 0
    """Which of the run's outputs folders pays for it."""
    priority: int = 0
    """Lower goes first."""


@dataclass(frozen=True)
class Finding:
    """The end of one question. A verdict of None is an abstention."""

    verdict: bool | None
    tally: Tally | None = None
    prompt: str = ""
    votes: tuple[Vote, ...] = ()
    abstention: str = ""


@dataclass(frozen=True)
class Prediction:
    key: str
    prompt: str
    vote: Vote


@dataclass(frozen=True)
class Judgement:
    findings: dict[str, Finding] = field(default_factory=dict)
    """By question. One that ended in an error is absent."""
    error: str | None = None
    video_sha256: str | None = None
    prediction: Prediction | None = None
