"""What a benchmark test is handed: an item's verdicts, to hold against the criterion."""

from dataclasses import dataclass

import pytest

from stevo_plugin.criteria.protocols import QUESTIONS
from stevo_plugin.runs.recording import Outcome
from stevo_plugin.runs.run import SCREENING_NOTICE
from stevo_plugin.text import one_line


@dataclass(frozen=True)
class Ruling:
    outcome: Outcome

    def require(self, **expected: bool) -> None:
        """Fail on a verdict that differs. Skip where the judge abstained and nothing else failed."""
        verdicts = self.outcome.result.verdicts
        unmet = [name for name, value in expected.items() if verdicts.get(name) is (not value)]
        if unmet:
            lines = [line for name in unmet for line in self._explain(name)]
            if "notice" in (self.outcome.report or {}):
                lines.append(SCREENING_NOTICE)
            pytest.fail("\n".join(lines), pytrace=False)
        if unanswered := [name for name in expected if verdicts.get(name) is None]:
            pytest.skip(f"this judge cannot answer {' or '.join(unanswered)}")

    def _explain(self, name: str) -> list[str]:
        result = self.outcome.result
        tally = "the reference's verdict" if result.imported else result.tallies[name]
        votes = (self.outcome.report or {}).get(QUESTIONS[name].responses_key, [])
        return [
            f"{QUESTIONS[name].failure} ({name}: {tally})",
            *(f"  {str(vote[name]).lower()}: {one_line(vote['notes'], 400)}" for vote in votes),
        ]
