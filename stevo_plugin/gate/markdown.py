"""A run and its gate as Markdown, for a CI job's page or a pull request."""

import os
from collections.abc import Sequence
from pathlib import Path

from stevo_plugin.errors import StorageError
from stevo_plugin.gate.result import GateResult
from stevo_plugin.runs.rates import Scores
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.breakdown import Breakdown
from stevo_plugin.tables import as_markdown, markdown_text


def markdown_summary(runs: Sequence[Run], gate: GateResult | None) -> str:
    """`runs` are the seeds of one model."""
    seeds = Scores(runs)
    parts = [f"## STEVO-Bench: {markdown_text(seeds.name)}\n"]
    if gate:
        parts += [f"### {gate.headline}\n", as_markdown([*gate.reasons, *gate.evidence()]), "### Scores\n"]
    return "\n".join([*parts, as_markdown(Breakdown(seeds).blocks())])


def append_step_summary(text: str) -> None:
    """Does nothing outside GitHub Actions."""
    if not (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    try:
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(f"\n{text}")
    except OSError as error:
        raise StorageError(
            f"Cannot append to {path} ({error.strerror}). Unset GITHUB_STEP_SUMMARY or make it writable."
        ) from error
