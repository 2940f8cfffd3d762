"""A model's scores and its gate in Markdown, and their place on a GitHub Actions page."""

import os
from collections.abc import Sequence
from pathlib import Path

from stevo_plugin.errors import StorageError
from stevo_plugin.reporting.gate import GateReport
from stevo_plugin.reporting.scores import score_blocks
from stevo_plugin.reporting.task_set import task_set_title
from stevo_plugin.runs.run import Run, joint_name
from stevo_plugin.tables import as_markdown, markdown_text
from stevo_plugin.text import printable


def markdown_summary(runs: Sequence[Run], gate: GateReport | None) -> str:
    """`runs` are the seeds of one model."""
    parts = [f"## {task_set_title(runs)}: {markdown_text(joint_name(runs))}\n"]
    if gate:
        parts.append(f"**{markdown_text(gate.decision or gate.headline)}**\n")
        parts.append(as_markdown([*gate.evidence(), *gate.next_steps()]))
        if gate.commands:
            # An indented block, which no text inside it can close.
            parts.append("".join(f"    {printable(command)}\n" for command in gate.commands))
        parts.append("### Scores\n")
    return "\n".join([*parts, as_markdown(score_blocks(runs))])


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
