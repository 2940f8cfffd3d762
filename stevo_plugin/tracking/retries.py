"""When a watch comes back to a checkpoint that it has tried already."""

from dataclasses import dataclass

from stevo_plugin.scoring.curve_gaps import CurveGapCause

_SECONDS_BETWEEN_TRIES = {"pending": 60, "waiting": 60, "failed": 600}
_MOST_FAILURES = 3


@dataclass
class Tries:
    """This command's tries at one set of videos."""

    stamp: str | None
    tried_at: float | None = None
    failures: int = 0
    refusal: CurveGapCause | None = None
    """Why their run folder cannot take them."""

    def may_try(self, status: str, now: float) -> bool:
        if self.tried_at is None:
            return True
        if status not in _SECONDS_BETWEEN_TRIES or self.failures >= _MOST_FAILURES:
            return False
        return now - self.tried_at >= _SECONDS_BETWEEN_TRIES[status]

    def note(self, status: str, now: float) -> None:
        self.tried_at = now
        if status == "failed":
            self.failures += 1
