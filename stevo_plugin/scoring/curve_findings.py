"""What a reader of a curve should know, and why a folder has no place on it."""

from dataclasses import dataclass
from typing import Literal

from stevo_plugin.scoring.cautions import Caution
from stevo_plugin.scoring.notices import Notice


@dataclass(frozen=True)
class VideosPassedOver:
    """They lie in a folder that has no map, and none is named after a task."""

    place: str
    files: tuple[str, ...]
    kind: Literal["videos_passed_over"] = "videos_passed_over"


@dataclass(frozen=True)
class NoCheckpointFound:
    pattern: str
    passed_over: tuple[VideosPassedOver, ...]
    kind: Literal["no_checkpoint_found"] = "no_checkpoint_found"


@dataclass(frozen=True)
class StepUnclear:
    place: str
    readings: tuple[str, ...]
    """Empty where the path has no number that could be a step."""
    kind: Literal["step_unclear"] = "step_unclear"


@dataclass(frozen=True)
class ManifestUnreadable:
    error: str
    kind: Literal["manifest_unreadable"] = "manifest_unreadable"


@dataclass(frozen=True)
class EpochsBesideSteps:
    places: tuple[str, str]
    kind: Literal["epochs_beside_steps"] = "epochs_beside_steps"


@dataclass(frozen=True)
class StepTakenTwice:
    places: tuple[str, str]
    step: int
    kind: Literal["step_taken_twice"] = "step_taken_twice"


@dataclass(frozen=True)
class MadeDifferently:
    """Two manifests name different models or settings."""

    places: tuple[str, str]
    values: tuple[tuple[str, str, str], ...]
    """What differs, and its two values as JSON."""
    kind: Literal["made_differently"] = "made_differently"


CurveProblem = (
    NoCheckpointFound
    | StepUnclear
    | ManifestUnreadable
    | EpochsBesideSteps
    | StepTakenTwice
    | MadeDifferently
)


@dataclass(frozen=True)
class VideosDifferFromManifest:
    task_ids: tuple[str, ...]
    kind: Literal["videos_differ_from_manifest"] = "videos_differ_from_manifest"


@dataclass(frozen=True)
class JudgedVideosDeleted:
    task_ids: tuple[str, ...]
    place: str
    kind: Literal["judged_videos_deleted"] = "judged_videos_deleted"


@dataclass(frozen=True)
class DiagnosesPending:
    kind: Literal["diagnoses_pending"] = "diagnoses_pending"


@dataclass(frozen=True)
class RunNotice:
    notice: Notice
    kind: Literal["run_notice"] = "run_notice"


@dataclass(frozen=True)
class RunCaution:
    caution: Caution
    kind: Literal["run_caution"] = "run_caution"


PointFinding = VideosDifferFromManifest | JudgedVideosDeleted | DiagnosesPending | RunNotice | RunCaution


@dataclass(frozen=True)
class AtSteps:
    steps: tuple[int, ...]
    finding: PointFinding
    kind: Literal["at_steps"] = "at_steps"


@dataclass(frozen=True)
class PromptsAlongCurve:
    """The steps, by whose prompts made their videos."""

    benchmark: tuple[int, ...]
    rewritten: tuple[int, ...]
    unrecorded: tuple[int, ...]
    kind: Literal["prompts_along_curve"] = "prompts_along_curve"


@dataclass(frozen=True)
class CheckpointsShareVideos:
    shared: tuple[tuple[str, int, str], ...]
    """A run, and how many videos it has of an earlier run's."""
    kind: Literal["checkpoints_share_videos"] = "checkpoints_share_videos"


@dataclass(frozen=True)
class AbstentionsLeftOut:
    metric: str
    by_step: dict[int, int]
    kind: Literal["abstentions_left_out"] = "abstentions_left_out"


@dataclass(frozen=True)
class SamplesDiffer:
    steps_by_size: dict[int, tuple[int, ...]]
    kind: Literal["samples_differ"] = "samples_differ"


@dataclass(frozen=True)
class SeedCountsDiffer:
    fewest: int
    kind: Literal["seed_counts_differ"] = "seed_counts_differ"


@dataclass(frozen=True)
class TooFewScenesForTrend:
    scenes: int
    kind: Literal["too_few_scenes_for_trend"] = "too_few_scenes_for_trend"


CurveFinding = (
    AtSteps
    | PromptsAlongCurve
    | CheckpointsShareVideos
    | AbstentionsLeftOut
    | SamplesDiffer
    | SeedCountsDiffer
    | TooFewScenesForTrend
    | VideosPassedOver
    | MadeDifferently
)
