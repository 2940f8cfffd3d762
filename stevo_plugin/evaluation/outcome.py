"""What `evaluate` returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stevo_plugin.evaluation.job import Job
from stevo_plugin.evaluation.recorder import Ending
from stevo_plugin.evaluation.wording import ending_lines, error_lines, estimate_lines
from stevo_plugin.recording.summary import summary_of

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

    def scalars(self, prefix: str = "stevo/") -> dict[str, float]:
        """Each metric that has a rate, for a tracker. After `sample=`, they are the sample's."""
        metrics = (self.summary.get("sample") or self.summary).get("metrics", {})
        return {prefix + name: each["rate"] for name, each in metrics.items() if each["rate"] is not None}


def evaluation_of(job: Job, ending: Ending) -> Evaluation:
    if job.settings.estimate:
        lines = estimate_lines(job, ending.estimate)
    else:
        lines = [line for _, line in (*error_lines(ending), *ending_lines(job, ending))]
    exit_code = ending.exit_code(allow_failures=job.settings.allow_failures)
    return Evaluation(
        exit_code=int(exit_code) if job.item_keys() else _NOTHING_SELECTED,
        run_dir=job.targets[0].folder,
        summary=summary_of(ending.runs[0]) if ending.runs else {},
        text="\n".join(lines),
    )
