"""What passes between the side that collects items and the side that keeps the run folder."""

from dataclasses import dataclass
from typing import Any

from stevo_plugin.harness.job import Address
from stevo_plugin.runs.result import Result
from stevo_plugin.voting.overwrite import Overwrite
from stevo_plugin.voting.store import Vote


@dataclass(frozen=True)
class Plan:
    """What was selected, and the ensembles as the fixtures resolved them."""

    items: dict[str, Address]
    """By node id, in the order of running."""
    settings: dict[str, dict[str, Any]]
    """By criterion."""


@dataclass(frozen=True)
class Briefing:
    """What the run folders already hold that bears on the judging."""

    predictions: dict[int, dict[str, Vote]]
    imported: dict[Address, Result]
    """The reference's verdicts, which stand unless the run overwrites."""
    overwrite: Overwrite | None
