"""Why a checkpoint has no point, in words."""

from typing import assert_never

from stevo_plugin.reporting.metric_names import metric_name
from stevo_plugin.scoring import curve_gaps as gaps
from stevo_plugin.scoring.curve_gaps import CurveGap, CurveGapCause
from stevo_plugin.text import one_line, some

_LONGEST_ERROR = 400


def curve_gap_text(gap: CurveGap) -> str:
    text = _cause_text(gap.cause, can_be_judged=gap.leftover is None)
    if gap.leftover:
        text += f" To take the step off the curve, delete its results in {gap.leftover}."
    return text if gap.seed is None else f"Seed {gap.seed}: {text}"


def _cause_text(cause: CurveGapCause, *, can_be_judged: bool) -> str:
    remedy = "Name its folder to judge it again." if can_be_judged else "Its videos are gone."
    match cause:
        case gaps.StillGenerating():
            return "Its generator is still writing."
        case gaps.VideosUnsettled():
            return "Its videos may still be being written."
        case gaps.NoVideosYet():
            return f"It has no videos. {cause.error}"
        case gaps.NotJudgedYet():
            return "It has not been judged yet."
        case gaps.BudgetHeld():
            return "What is left of the budget is known once the batch jobs are collected."
        case gaps.VideosLacking():
            text = f"{len(cause.task_ids)} of {cause.tasks} tasks have no video: {some(cause.task_ids, 3)}."
            if cause.generated_sample is None:
                return text
            return f"{text} It was generated as a sample: add --sample {cause.generated_sample}."
        case gaps.VideosDeleted():
            return (
                f"{cause.place} no longer has the video of {some(cause.task_ids, 3)}. "
                "Restore what is gone, or generate it again."
            )
        case gaps.FolderGone():
            return f"Its videos were in {cause.place}, which is gone."
        case gaps.FolderHoldsAnotherStep():
            return f"Its videos were in {cause.place}, which now holds another step."
        case gaps.CannotBeJudged():
            return f"{cause.task_id}: {cause.error}" if cause.task_id else cause.error
        case gaps.RunFolderTaken():
            return (
                f"{cause.place} holds results for other videos. Choose another --name, or delete that folder."
            )
        case gaps.ItemsPending():
            return f"{cause.count} of {cause.items} items wait for a batch job."
        case gaps.ItemsWithoutVerdict():
            error = one_line(cause.error, _LONGEST_ERROR) if cause.error else "It was not judged."
            return f"{cause.count} of {cause.items} items have no verdict. {cause.task_id}: {error}"
        case gaps.JudgeAbstained():
            return f"The judge abstained on {metric_name(cause.metric)} for every task."
        case gaps.VotesOverwritten():
            return f"The votes of {cause.count} of {cause.items} items have been overwritten since. {remedy}"
        case gaps.TrackedOtherwise():
            return f"It was tracked with other settings or tasks. {remedy}"
        case gaps.OtherTasks():
            return "Its tasks or its camera mode differ from those of the other checkpoints."
        case gaps.GapInWords():
            return cause.reason
        case _:
            assert_never(cause)
