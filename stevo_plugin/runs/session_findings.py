"""What a session finds as it opens and as it ends. These concern one command, and are not stored."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from stevo_plugin.runs.input_findings import OverwriteResumed
from stevo_plugin.voting.batch_findings import BatchFinding
from stevo_plugin.voting.shelter import VotesNotStored


@dataclass(frozen=True)
class WaitingForTurn:
    folder: Path
    kind: Literal["waiting_for_turn"] = "waiting_for_turn"


@dataclass(frozen=True)
class ResultsDropped:
    """Their video, task or settings have changed."""

    count: int
    kind: Literal["results_dropped"] = "results_dropped"


OpeningFinding = WaitingForTurn | ResultsDropped | OverwriteResumed


@dataclass(frozen=True)
class DoubtedVotes:
    items: int
    warning: str
    task_ids: tuple[str, ...]
    kind: Literal["doubted_votes"] = "doubted_votes"


@dataclass(frozen=True)
class DoubtsStay:
    """A run that does not wait for its batch jobs does not ask again for a vote that is in doubt."""

    kind: Literal["doubts_stay"] = "doubts_stay"


@dataclass(frozen=True)
class Undiagnosed:
    items: int
    first_error: str
    kind: Literal["undiagnosed"] = "undiagnosed"


@dataclass(frozen=True)
class MixedVersions:
    criterion: str
    versions: tuple[str, ...]
    kind: Literal["mixed_versions"] = "mixed_versions"


@dataclass(frozen=True)
class ImportedKept:
    items: int
    kind: Literal["imported_kept"] = "imported_kept"


@dataclass(frozen=True)
class BatchTrouble:
    warning: BatchFinding
    kind: Literal["batch_trouble"] = "batch_trouble"


@dataclass(frozen=True)
class CallsHalted:
    """No more calls were made, and not because the user stopped the run."""

    reason: str
    items_left: int
    daily_calls: int | None
    """The size of the daily quota, where that is what ran out."""
    kind: Literal["calls_halted"] = "calls_halted"


@dataclass(frozen=True)
class ItemsUnreported:
    silent: int
    selected: int
    worker_died_on: str | None
    """The id of the first item that was lost with its worker."""
    kind: Literal["items_unreported"] = "items_unreported"


@dataclass(frozen=True)
class SummaryNotWritten:
    error: str
    kind: Literal["summary_not_written"] = "summary_not_written"


@dataclass(frozen=True)
class BatchesPending:
    items: int
    jobs: str | None
    """The states of the jobs that are out, if any is."""
    store: str | None
    """None for the store in its usual place."""
    kind: Literal["batches_pending"] = "batches_pending"


@dataclass(frozen=True)
class WeightsUnproven:
    """Stored votes were reused, and the judge's server may since have been given other weights."""

    judge: str
    served: str | None
    """The place that the server names, which is the same as then. None if it named none."""
    kind: Literal["weights_unproven"] = "weights_unproven"


EndingFinding = (
    DoubtedVotes
    | DoubtsStay
    | Undiagnosed
    | MixedVersions
    | ImportedKept
    | BatchTrouble
    | CallsHalted
    | ItemsUnreported
    | SummaryNotWritten
    | VotesNotStored
    | WeightsUnproven
    | BatchesPending
)
