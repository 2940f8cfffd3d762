"""How each criterion was judged, in words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.runs.run import Judging, Run
from stevo_plugin.runs.summary import model_versions

_UNKNOWN = "Not recorded"
_DIGEST_SHOWN = 12


@dataclass(frozen=True)
class JudgingRow:
    criterion: str
    judges: list[str]
    versions: str
    votes: str = _UNKNOWN
    settings: str = _UNKNOWN
    rubrics: str = "The reference's"


def judging_rows(run: Run) -> list[JudgingRow]:
    versions = model_versions(run)
    return [
        _row(run.active[name], ", ".join(versions[name]) or _UNKNOWN) for name in CRITERIA if name in versions
    ]


def _row(judging: Judging, versions: str) -> JudgingRow:
    settings = judging.settings
    if settings is None:
        return JudgingRow(judging.criterion, [judging.slug], versions)
    judges = settings["judges"]
    each = " from each judge" if len(judges) > 1 else ""
    return JudgingRow(
        judging.criterion,
        [f"{judge['provider']}:{judge['model']}" for judge in judges],
        versions,
        votes=f"{settings['ensemble_size']}{each}, {settings['ensemble_mode']}",
        settings="; ".join(dict.fromkeys(_listed(judge["settings"]) for judge in judges)),
        rubrics=str(settings["rubrics"])[:_DIGEST_SHOWN],
    )


def _listed(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in settings.items() if value is not None) or "Default"
