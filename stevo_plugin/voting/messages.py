"""What workers and the governor tell each other about calls."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from stevo_plugin.voting.batch_findings import BatchFinding
from stevo_plugin.voting.usage import Usage

STOPPED = "The run was stopped."
RESUME = "Finished votes are kept: run the same command again to resume."


class Message:
    """What passes between a worker and the process that keeps the run folder."""


Send = Callable[[Message], None]
CallOutcome = Literal["answered", "unusable", "throttled", "failed", "server_failed"]


@dataclass(frozen=True)
class PermitRequest(Message):
    ticket: int
    priority: int
    likely_cost: float = 0.0
    most_cost: float = 0.0
    judge: str = ""
    video: str | None = None
    """The hash of the video on which it asks for a verdict. None for any other call."""
    servers: int = 1
    """How many the judge has."""
    about: str | None = None
    """The hash of the video that it sends, for whatever purpose."""


@dataclass(frozen=True)
class Permit(Message):
    ticket: int
    server: int = 0


@dataclass(frozen=True)
class Withdrawal(Message):
    """A permit that was asked for is no longer wanted. No call was made with it."""

    ticket: int


@dataclass(frozen=True)
class CallReport(Message):
    ticket: int
    target: int
    usage: Usage
    charge: float
    """What the budget is charged."""
    outcome: CallOutcome
    reason: str = ""
    retry_after: float | None = None
    may_last: float = 0.0
    doubt: str | None = None
    """Why the vote that it brought will not count."""


@dataclass(frozen=True)
class BatchReport(Message):
    usage: dict[int, Usage]
    """By target, what has not been reported before."""
    committed: Mapping[str, float]
    """By job id, the dollars that it cost, or that are set aside while it is out."""
    note: str
    warnings: Sequence[BatchFinding] = ()


@dataclass(frozen=True)
class GaveUp(Message):
    """A call has met a transient fault on each of its attempts."""

    reason: str


@dataclass(frozen=True)
class Halt(Message):
    reason: str
    daily_calls: int | None = None
    """The size of the daily quota, where that is what ran out."""
    cause: str = field(default="", compare=False)
    """The reason without the advice on resuming a run, where it has any."""

    @classmethod
    def resumable(cls, cause: str, daily_calls: int | None = None, advice: str = RESUME) -> "Halt":
        return cls(f"{cause} {advice}", daily_calls, cause)
