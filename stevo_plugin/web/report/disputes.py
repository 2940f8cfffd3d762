"""Where the judge and people differ."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from stevo_plugin.criteria.protocols import QUESTIONS, Protocol
from stevo_plugin.runs.labels import SPLIT, Label, majority
from stevo_plugin.runs.run import Run

Dispute = Literal["lenient", "harsh"]


def disputes_of(run: Run, task_id: str, labels: Iterable[Label]) -> dict[str, Dispute]:
    """By field. As in the table of the judge against labels, those from split votes are left out."""
    people = majority((label for label in labels if label.queue != SPLIT), run.protocol)
    return {
        field: "lenient" if verdict == _good(field) else "harsh"
        for field, verdict in run.protocol.with_derived(run.verdicts(task_id)).items()
        if {verdict, people.get(field)} == {True, False}
    }


def dispute_counts(row: Mapping[str, Any]) -> dict[Dispute, int]:
    """From a row of the agreement figures."""
    said_true, said_false = row["confusion"]["false_positive"], row["confusion"]["false_negative"]
    lenient, harsh = (said_true, said_false) if _good(row["field"]) else (said_false, said_true)
    return {"lenient": lenient, "harsh": harsh}


def metric_of(field: str, protocol: Protocol) -> str | None:
    """None for a question of the other protocol."""
    return next(
        (
            name
            for name, asked in protocol.metrics.items()
            if field == name or asked.question_names == (field,)
        ),
        None,
    )


def _good(field: str) -> bool:
    return field not in QUESTIONS or QUESTIONS[field].good
