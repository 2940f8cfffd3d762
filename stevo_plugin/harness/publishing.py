"""A finished run's figures for the places that CI reads: JUnit, the JSON report and GitHub's step summary."""

import os
from typing import Any

import pytest
from _pytest.junitxml import xml_key

from stevo_plugin.errors import StorageError
from stevo_plugin.harness.ledger import Closing
from stevo_plugin.runs.rates import Scores
from stevo_plugin.runs.run import SCREENING_NOTICE, Run
from stevo_plugin.runs.summary import summary_of

_DIGEST_KEYS = (
    *("schema_version", "run_name", "notice", "complete", "coverage"),
    *("metrics", "by_category", "by_occlusion", "usage", "gate"),
)


def run_digest(run: Run) -> dict[str, Any]:
    summary = summary_of(run)
    return {key: summary[key] for key in _DIGEST_KEYS}


def publish(config: pytest.Config, closing: Closing) -> list[str]:
    """Returns what the user should be told about it."""
    if junit := config.stash.get(xml_key, None):
        for name, value in _suite_properties(closing).items():
            junit.add_global_property(name, value)
    if closing.runs and os.environ.get("GITHUB_STEP_SUMMARY"):
        from stevo_plugin.gate.result import append_step_summary, markdown_summary

        try:
            append_step_summary(markdown_summary(closing.runs, closing.gate))
        except StorageError as error:
            return [str(error)]
    return []


def _suite_properties(closing: Closing) -> dict[str, object]:
    properties: dict[str, object] = {}
    for run in closing.runs:
        prefix = "stevo" if len(closing.runs) == 1 else f"stevo.{run.name}"
        if run.screening:
            properties[f"{prefix}.notice"] = SCREENING_NOTICE
        for metric, score in Scores([run]).of().items():
            if score.judged:
                properties[f"{prefix}.{metric}"] = score.rate
                properties[f"{prefix}.{metric}.judged"] = score.judged
    if closing.gate:
        properties["stevo.gate"] = closing.gate.to_json()["status"]
    return properties
