"""What the JSON report and JUnit say about an item. Primitives only: anything else kills an xdist worker."""

import json
from typing import Any

from stevo_plugin.benchmark.task import scene_of
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.harness.job import Address, Job
from stevo_plugin.runs.recording import Outcome
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import SCREENING_NOTICE


def item_properties(job: Job, address: Address, outcome: Outcome | None) -> dict[str, Any]:
    """`verdict` is whether the video meets the criterion; `answers` holds the raw fields behind it."""
    task, result = job.case(address).task, outcome.result if outcome else Result(CRITERIA[address.criterion])
    met = [
        None if (answer := result.verdicts.get(question.name)) is None else answer == question.good
        for question in CRITERIA[address.criterion].questions
    ]
    screening = outcome is not None and "notice" in (outcome.report or {})
    return {
        "task": address.task_id,
        "scene": scene_of(address.task_id),
        "level": task.level if task else None,
        "category": task.category if task else None,
        "criterion": address.criterion,
        "verdict": None if result.error else False if False in met else None if None in met else True,
        "answers": dict(result.verdicts),
        "tally": {name: vars(tally).copy() for name, tally in result.tallies.items()},
        **({"notice": SCREENING_NOTICE} if screening else {}),
    }


def junit_properties(job: Job, address: Address, outcome: Outcome | None) -> list[tuple[str, object]]:
    properties = item_properties(job, address, outcome)
    return [
        (name, value if isinstance(value, str) else json.dumps(value)) for name, value in properties.items()
    ]
