"""What a worker and the session tell each other, besides the governor's permits.

    worker                 session
    Plan           ->
                   <-      PriorResults, or Refusal
                   <-      Assignment, once every worker is ready and the run folders are open
                   <-      Stop, at any time
    Refusal        ->      if it meets a damaged store
    VotesLeft      ->      if the store could not take some
    VotesReused    ->      if nothing proves that the judge is still the one that cast them
    Closed         ->

They are serialised only where the two are different processes.
"""

from dataclasses import dataclass, field

from stevo_plugin.evaluation.job import ItemKey, Job
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.session_findings import WeightsUnproven
from stevo_plugin.runs.summary_format import EnsembleRecord
from stevo_plugin.voting.messages import Message
from stevo_plugin.voting.shelter import VotesNotStored
from stevo_plugin.voting.store import Vote


@dataclass(frozen=True)
class Plan(Message):
    """What was selected, and who judges it."""

    items: dict[ItemKey, str]
    """With their ids, in the order of running."""
    ensembles: dict[str, EnsembleRecord]
    """By criterion. One whose every item is marked to be skipped has none."""
    batched: bool = False
    """Whether a judge has the batch tier. One worker then takes every item, so that a round is one job."""
    skipped: frozenset[ItemKey] = frozenset()
    """The items that are marked to be skipped."""
    weights: dict[str, str] = field(default_factory=dict, compare=False)
    """By judge, what its servers say that they hold. One worker may get an answer and another none."""

    @property
    def judged(self) -> list[ItemKey]:
        """The items whose criterion has a judge."""
        return [key for key in self.items if key.criterion in self.ensembles]

    @property
    def running(self) -> list[ItemKey]:
        return [key for key in self.judged if key not in self.skipped]

    def running_in(self, target: int) -> list[ItemKey]:
        return [key for key in self.running if key.target == target]


@dataclass(frozen=True)
class PriorResults(Message):
    """What the run folders and the store already hold that bears on the judging."""

    predictions: dict[int, dict[str, Vote]]
    imported: dict[ItemKey, Result]
    """The reference's verdicts, which stand unless the run overwrites."""
    void: frozenset[str]
    """The keys of votes that an overwrite takes away before the judging starts."""
    verdicts: dict[int, dict[str, dict[str, bool | None]]] = field(default_factory=dict)
    """By target and task id, the sound verdicts that the run folders hold."""


@dataclass(frozen=True)
class Refusal(Message):
    reason: str


@dataclass(frozen=True)
class Assignment(Message):
    keys: list[ItemKey]
    calls_to_fill: float
    """How many calls this worker should have ready at once."""
    job: Job | None = None
    """The job anew, if its downloaded videos have moved into the run folder."""


@dataclass(frozen=True)
class VotesLeft(Message):
    votes: VotesNotStored


class Stop(Message):
    """Report no more items."""


class Closed(Message):
    """The worker has ended, in good order or not. Sent to a worker, it says that the session is gone."""


@dataclass(frozen=True)
class VotesReused(Message):
    doubt: WeightsUnproven
