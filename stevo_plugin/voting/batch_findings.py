"""What the user must hear about batch jobs, beside the votes that they bring."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class JobNotAccepted:
    fault: str
    """The service's answer."""
    kind: Literal["job_not_accepted"] = "job_not_accepted"


@dataclass(frozen=True)
class JobNotCollected:
    """The job could not be looked at, collected or cleaned up."""

    reason: str
    kind: Literal["job_not_collected"] = "job_not_collected"


@dataclass(frozen=True)
class JobResultsLost:
    """Requests that may have been billed, and whose results cannot be had."""

    label: str
    requests: int
    reason: str
    kind: Literal["job_results_lost"] = "job_results_lost"


@dataclass(frozen=True)
class JobWithoutResults:
    reason: str
    kind: Literal["job_without_results"] = "job_without_results"


BatchFinding = JobNotAccepted | JobNotCollected | JobResultsLost | JobWithoutResults
