"""What is said about batch jobs."""

from typing import assert_never

from stevo_plugin.text import counted
from stevo_plugin.voting.batch_findings import (
    BatchFinding,
    JobNotAccepted,
    JobNotCollected,
    JobResultsLost,
    JobWithoutResults,
)


def batch_warning_text(finding: BatchFinding) -> str:
    match finding:
        case JobNotAccepted():
            return f"A batch job was not accepted. {finding.fault}"
        case JobNotCollected() | JobWithoutResults():
            return finding.reason
        case JobResultsLost():
            return (
                f"The results of {counted(finding.requests, 'request')} in {finding.label} are lost. The "
                "cost that was set aside counts as spent, and votes that are still needed are bought again. "
                f"{finding.reason}"
            )
        case _:
            assert_never(finding)
