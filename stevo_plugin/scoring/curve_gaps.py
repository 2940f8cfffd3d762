"""Why a checkpoint has no point on its curve. A `place` names a folder in a way that can be published."""

from dataclasses import dataclass
from typing import Literal

GapStatus = Literal["generating", "partial", "waiting", "pending", "failed", "stale"]


@dataclass(frozen=True)
class StillGenerating:
    status = "generating"
    kind: Literal["still_generating"] = "still_generating"


@dataclass(frozen=True)
class VideosUnsettled:
    """They match no manifest, and changed a moment ago."""

    status = "generating"
    kind: Literal["videos_unsettled"] = "videos_unsettled"


@dataclass(frozen=True)
class NoVideosYet:
    error: str
    status = "waiting"
    kind: Literal["no_videos_yet"] = "no_videos_yet"


@dataclass(frozen=True)
class NotJudgedYet:
    status = "waiting"
    kind: Literal["not_judged_yet"] = "not_judged_yet"


@dataclass(frozen=True)
class BudgetHeld:
    """What is left of the budget depends on a batch job that is out."""

    status = "waiting"
    kind: Literal["budget_held"] = "budget_held"


@dataclass(frozen=True)
class VideosLacking:
    task_ids: tuple[str, ...]
    tasks: int
    generated_sample: int | None
    status = "partial"
    kind: Literal["videos_lacking"] = "videos_lacking"


@dataclass(frozen=True)
class VideosDeleted:
    """The folder's map or manifest lists them, and their files are gone."""

    task_ids: tuple[str, ...]
    place: str
    status = "partial"
    kind: Literal["videos_deleted"] = "videos_deleted"


@dataclass(frozen=True)
class FolderGone:
    place: str
    status = "failed"
    kind: Literal["folder_gone"] = "folder_gone"


@dataclass(frozen=True)
class FolderHoldsAnotherStep:
    place: str
    status = "failed"
    kind: Literal["folder_holds_another_step"] = "folder_holds_another_step"


@dataclass(frozen=True)
class CannotBeJudged:
    """The generator, the map or the run folder has an error of its own."""

    error: str
    task_id: str | None = None
    status = "failed"
    kind: Literal["cannot_be_judged"] = "cannot_be_judged"


@dataclass(frozen=True)
class RunFolderTaken:
    """It holds the results of other videos."""

    place: str
    status = "failed"
    kind: Literal["run_folder_taken"] = "run_folder_taken"


@dataclass(frozen=True)
class ItemsPending:
    count: int
    items: int
    status = "pending"
    kind: Literal["items_pending"] = "items_pending"


@dataclass(frozen=True)
class ItemsWithoutVerdict:
    count: int
    items: int
    task_id: str
    error: str | None
    """That task's."""
    status = "failed"
    kind: Literal["items_without_verdict"] = "items_without_verdict"


@dataclass(frozen=True)
class JudgeAbstained:
    """On every task."""

    metric: str
    status = "failed"
    kind: Literal["judge_abstained"] = "judge_abstained"


@dataclass(frozen=True)
class VotesOverwritten:
    count: int
    items: int
    status = "stale"
    kind: Literal["votes_overwritten"] = "votes_overwritten"


@dataclass(frozen=True)
class TrackedOtherwise:
    """With other settings or tasks than the command's."""

    status = "stale"
    kind: Literal["tracked_otherwise"] = "tracked_otherwise"


@dataclass(frozen=True)
class OtherTasks:
    """Its tasks or its camera mode differ from those of most checkpoints."""

    status = "stale"
    kind: Literal["other_tasks"] = "other_tasks"


@dataclass(frozen=True)
class GapInWords:
    """From version 1 of checkpoint.json."""

    status: GapStatus
    reason: str
    kind: Literal["gap_in_words"] = "gap_in_words"


CurveGapCause = (
    StillGenerating
    | VideosUnsettled
    | NoVideosYet
    | NotJudgedYet
    | BudgetHeld
    | VideosLacking
    | VideosDeleted
    | FolderGone
    | FolderHoldsAnotherStep
    | CannotBeJudged
    | RunFolderTaken
    | ItemsPending
    | ItemsWithoutVerdict
    | JudgeAbstained
    | VotesOverwritten
    | TrackedOtherwise
    | OtherTasks
    | GapInWords
)


@dataclass(frozen=True)
class CurveGap:
    cause: CurveGapCause
    seed: int | None = None
    """The seed that it is about, where the step has several."""
    leftover: str | None = None
    """Where the videos are gone, the place of the run folder that keeps the step on the curve."""

    @property
    def status(self) -> str:
        return self.cause.status
