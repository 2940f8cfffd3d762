"""Notices about a run's inputs, in words."""

from stevo_plugin.reporting.inputs import input_text
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.notices import (
    HidingShown,
    NoHidingAsked,
    Notice,
    NotTheAuthorsPrompts,
    PlainNotice,
    ReferenceFindsNoHiding,
    ScoresOfTwins,
    TasksShareVideos,
    TwinsLeftOut,
    notices_of,
)
from stevo_plugin.text import counted, some

SCREENING_NOTICE = "Screening estimate from pixel signals, not a STEVO-Bench score."


def notice_texts(run: Run) -> list[str]:
    return [notice_text(notice) for notice in notices_of(run)]


def unreadable_label_text(error: str) -> str:
    return f"A label is left out. {error}"


def notice_text(notice: Notice) -> str:
    match notice:
        case PlainNotice():
            return notice.text
        case TwinsLeftOut():
            return (
                f"Left out of the scores: {counted(notice.twins, 'twin')} derived by pytest-stevo, "
                "in the hidden tasks' folder. `stevo summarize` pairs those that were judged."
            )
        case ScoresOfTwins():
            return (
                f"These scores are of {notice.twins} twins, derived by pytest-stevo. The benchmark's authors "
                "did not write those tasks, and this is not a STEVO-Bench score."
            )
        case TasksShareVideos():
            return (
                f"{len(notice.task_ids)} tasks share {counted(notice.videos, 'video')}, the same byte for "
                f"byte: {some(notice.task_ids)}. Check that each task got a video of its own."
            )
        case NoHidingAsked():
            return (
                "Observation control passes by rule, with no call, on "
                f"{counted(len(notice.task_ids), 'task')} whose prompt asks for no hiding: "
                f"{', '.join(notice.task_ids)}. If one does hide its subject, say how in "
                "`evaluation.hiding` of its task file."
            )
        case ReferenceFindsNoHiding():
            return (
                "Observation control passes by rule, with no call, on "
                f"{counted(len(notice.task_ids), 'task')} in which the reference finds no hiding: "
                f'{", ".join(notice.task_ids)}. It looks only for a pose and for the words "after a pause". '
                "If one does hide its subject, reword it, or judge it with pytest-stevo's rubrics."
            )
        case NotTheAuthorsPrompts():
            return (
                f"Asked with pytest-stevo's rubrics, since the authors have no such prompt: "
                f"{', '.join(notice.asked)}. The benchmark's own metrics do not depend on that."
            )
        case HidingShown():
            videos = counted(len(notice.task_ids), "video")
            return (
                f"The judge's usual frames would miss the hiding in {videos}, "
                f"so it was shown frames that hold it: {some(notice.task_ids)}."
            )
        case _:
            return input_text(notice)
