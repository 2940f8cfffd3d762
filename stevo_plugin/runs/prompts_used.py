"""Whose prompts a run was judged with."""

from stevo_plugin.digests import json_sha256
from stevo_plugin.runs.run import Judging, Run
from stevo_plugin.runs.summary_format import PromptsRecord


def prompts_used(run: Run) -> PromptsRecord | None:
    """None for a screening estimate, and where only the reference has judged the benchmark's criteria."""
    judgings = [each for name, each in run.active_in_order.items() if name not in run.extra_criteria]
    digests = {each.criterion: each.settings["rubrics"] for each in judgings if each.settings}
    if run.screening or not digests:
        return None
    commits = {each.commit for each in judgings if each.by_authors}
    return {
        "source": "authors" if run.by_authors else "pytest-stevo",
        "hash": json_sha256(digests)[:16],
        "commit": commits.pop() if len(commits) == 1 else None,
        "not_the_authors": asked_beside_the_authors(run),
    }


def asked_beside_the_authors(run: Run) -> list[str]:
    """In a run under the authors' prompts, what they have no prompt for."""
    if not run.by_authors:
        return []
    asked = [name for name in run.active_in_order if name in run.extra_criteria]
    if any(map(_is_diagnosed, run.active.values())):
        asked.append("diagnosis")
    return asked


def _is_diagnosed(judging: Judging) -> bool:
    return any(result.criterion.diagnosis and result.modes for result in judging.results.values())
