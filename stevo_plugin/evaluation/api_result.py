"""What `evaluate` returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stevo_plugin.evaluation.ending import Ending
from stevo_plugin.evaluation.job import Job
from stevo_plugin.recording.summary import summary_of
from stevo_plugin.reporting.session_items import error_lines
from stevo_plugin.reporting.submission import submission_finding_text
from stevo_plugin.runs.session_findings import EndingFinding
from stevo_plugin.scoring.figures import Final
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.text import printable

_NOTHING_SELECTED = 5


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` returns. With several seeds, `summary` and `run_dir` are the first one's."""

    exit_code: int
    """What pytest would exit with."""
    run_dir: Path
    summary: dict[str, Any] = field(repr=False)
    """The content of summary.json. Empty where none was written, as for an estimate."""
    text: str = field(repr=False)
    """What pytest would print at the end: the scores, the gate and why the run stopped, or the estimate."""
    findings: tuple[EndingFinding, ...] = field(default=(), repr=False)
    """What `text` says of this command besides the scores, each with its `kind`."""
    _rates: dict[str, float] = field(default_factory=dict, repr=False)
    _screening: bool = field(default=False, repr=False)

    def scalars(self, prefix: str | None = None) -> dict[str, float]:
        """Each final rate, pooled over the seeds, for a tracker. After `sample=`, they are the sample's.

        The prefix is `stevo/`, or `stevo_screening/` for a screening estimate.
        """
        if prefix is None:
            prefix = "stevo_screening/" if self._screening else "stevo/"
        return {prefix + metric: rate for metric, rate in self._rates.items()}


def evaluation_of(job: Job, ending: Ending) -> Evaluation:
    if job.settings.estimate:
        lines = estimate_lines(job, ending.estimate)
    else:
        lines = [line for _, line in (*error_lines(ending.results), *ending.lines(job.settings))]
    exit_code = ending.exit_code(allow_failures=job.settings.allow_failures)
    table = AnswerTable(ending.runs, sample_only=True)
    return Evaluation(
        exit_code=int(exit_code) if job.item_keys() else _NOTHING_SELECTED,
        run_dir=job.targets[0].folder,
        summary=summary_of(ending.runs[0]) if ending.runs else {},
        text="\n".join(lines),
        findings=tuple(ending.findings),
        _rates={metric: each.rate for metric, each in table.figures().items() if isinstance(each, Final)},
        _screening=table.screening,
    )


def estimate_lines(job: Job, estimate: Iterable[str]) -> list[str]:
    findings = [finding for target in job.targets for finding in target.submission.findings]
    notices = [f"Notice: {submission_finding_text(finding)}" for finding in findings]
    return [printable(line) for line in (*notices, *estimate)]
