"""A ranking's findings, in words."""

from typing import assert_never

from stevo_plugin.reporting.cautions import caution_text
from stevo_plugin.reporting.differences import UNPAIRABLE_BECAUSE, mismatch_text, mismatches_text
from stevo_plugin.reporting.metric_names import metric_name
from stevo_plugin.reporting.notices import notice_text
from stevo_plugin.scoring.cautions import Caution
from stevo_plugin.scoring.leaderboard import Leaderboard
from stevo_plugin.scoring.leaderboard_findings import (
    AboutModels,
    JudgedOnDifferentTasks,
    LookLikeCheckpoints,
    ModelsShareVideos,
    ModelUnfinished,
    NotComparable,
    NotPaired,
    OwnCriterionDiffers,
    RankingFinding,
    ranking_findings,
)
from stevo_plugin.text import counted, some


def ranking_warnings(board: Leaderboard) -> list[str]:
    return [_finding_text(finding) for finding in ranking_findings(board)]


def _finding_text(finding: RankingFinding) -> str:
    if isinstance(finding, ModelUnfinished):
        return (
            f"{finding.model} is unfinished, so it has no rate, rank or test in {some(finding.metrics)}. "
            "Run its command again to finish it."
        )
    models = " and ".join(finding.models)
    match finding:
        case NotComparable():
            return f"{models} are not comparable. They differ in {mismatches_text(finding.mismatches)}."
        case NotPaired():
            return f"{models} are not paired, because {UNPAIRABLE_BECAUSE[finding.why]}."
        case ModelsShareVideos():
            return f"{models} share {counted(len(finding.task_ids), 'video')}: {some(finding.task_ids)}."
        case OwnCriterionDiffers():
            return f"{models} differ in {mismatch_text(finding.mismatch)}."
        case JudgedOnDifferentTasks():
            return (
                f"{', '.join(finding.models)} have {metric_name(finding.metric)} verdicts on different "
                "tasks. Go by the paired differences, which use the tasks that both have, more than by the "
                "ranks."
            )
        case LookLikeCheckpoints():
            return (
                f"{models} look like checkpoints of one model. `stevo track` puts them in order and tests "
                "for a trend, which pairs of checkpoints can miss."
            )
        case AboutModels(finding=inner):
            text = caution_text(inner) if isinstance(inner, Caution) else notice_text(inner)
            return f"{models}: {text}" if models else text
        case _:
            assert_never(finding)
