"""What a gate can find. A `target` is a metric's name, with its category if it has one."""

from dataclasses import dataclass, field
from typing import Literal

from stevo_plugin.scoring.cautions import Caution
from stevo_plugin.scoring.differences import Mismatch
from stevo_plugin.scoring.notices import Notice

Side = Literal["candidate", "baseline"]


@dataclass(frozen=True)
class BelowFloor:
    target: str
    rate: float
    minimum: float
    gaps_decide: bool
    """It would pass if the tasks without a verdict had passed."""
    kind: Literal["below_floor"] = "below_floor"


@dataclass(frozen=True)
class FloorAlwaysMet:
    target: str
    minimum: float
    by_rule: float
    """The share of its tasks that pass by rule."""
    kind: Literal["floor_always_met"] = "floor_always_met"


@dataclass(frozen=True)
class SignificantDrop:
    target: str
    baseline_rate: float
    candidate_rate: float
    gaps_decide: bool
    kind: Literal["significant_drop"] = "significant_drop"


@dataclass(frozen=True)
class DropWithinMargin:
    """A significant drop that the user's own margin allows."""

    target: str
    baseline_rate: float
    candidate_rate: float
    kind: Literal["drop_within_margin"] = "drop_within_margin"


@dataclass(frozen=True)
class DropNotRuledOut:
    target: str
    largest_drop: float
    """The far end of the 95% interval."""
    margin: float
    gaps_decide: bool
    kind: Literal["drop_not_ruled_out"] = "drop_not_ruled_out"


@dataclass(frozen=True)
class TooFewScenes:
    """For any drop to be significant."""

    target: str
    scenes: int
    needed: int
    kind: Literal["too_few_scenes"] = "too_few_scenes"


@dataclass(frozen=True)
class TooFewScenesToPass:
    """A drop as large as the margin could lie wholly in scenes that the gate does not cover."""

    target: str
    scenes: int
    needed: int
    margin: float
    kind: Literal["too_few_scenes_to_pass"] = "too_few_scenes_to_pass"


@dataclass(frozen=True)
class TooFewPasses:
    """The baseline has too little to lose for a drop to be significant."""

    target: str
    scenes: int
    """In which it passes, other than by rule."""
    kind: Literal["too_few_passes"] = "too_few_passes"


@dataclass(frozen=True)
class MarginTooWide:
    target: str
    possible_drop: float
    kind: Literal["margin_too_wide"] = "margin_too_wide"


CheckFinding = (
    BelowFloor
    | FloorAlwaysMet
    | SignificantDrop
    | DropWithinMargin
    | DropNotRuledOut
    | TooFewScenes
    | TooFewScenesToPass
    | TooFewPasses
    | MarginTooWide
)
"""About one floor or one comparison."""


@dataclass(frozen=True)
class CommandUnfinished:
    reason: str
    """As the command that ran the gate gave it."""
    kind: Literal["command_unfinished"] = "command_unfinished"


@dataclass(frozen=True)
class VerdictsPending:
    items: int
    kind: Literal["verdicts_pending"] = "verdicts_pending"


@dataclass(frozen=True)
class TooManyGaps:
    side: Side
    tasks: int
    allowed: int
    doubtful: bool
    """Some of them rest on a doubtful vote."""
    kind: Literal["too_many_gaps"] = "too_many_gaps"


@dataclass(frozen=True)
class ExpectedTasksUnknown:
    kind: Literal["expected_tasks_unknown"] = "expected_tasks_unknown"


@dataclass(frozen=True)
class OneSeedTwice:
    first: str
    second: str
    kind: Literal["one_seed_twice"] = "one_seed_twice"


@dataclass(frozen=True)
class BaselineJudgedDifferently:
    kind: Literal["baseline_judged_differently"] = "baseline_judged_differently"


@dataclass(frozen=True)
class NeverJudged:
    targets: list[str]
    kind: Literal["never_judged"] = "never_judged"


MissingEvidence = (
    CommandUnfinished
    | VerdictsPending
    | TooManyGaps
    | ExpectedTasksUnknown
    | OneSeedTwice
    | BaselineJudgedDifferently
    | NeverJudged
)
"""Why a gate is incomplete."""

Remedy = Literal[
    "raise_floor",
    "add_baseline",
    "watch_every_question",
    "narrow_margins",
    "judge_more_criteria",
    "judge_more_tasks",
    "add_floor",
]


@dataclass(frozen=True)
class NothingCouldFail:
    targets: list[str]
    remedies: list[Remedy]
    kind: Literal["nothing_could_fail"] = "nothing_could_fail"


GateCause = CheckFinding | MissingEvidence | NothingCouldFail
"""Why a gate did not pass."""


@dataclass(frozen=True)
class MetricLeftOut:
    metric: str
    why: Literal["not_selected", "not_in_baseline", "judged_differently", "no_shared_verdict"]
    differences: list[Mismatch] = field(default_factory=list)
    kind: Literal["metric_left_out"] = "metric_left_out"


@dataclass(frozen=True)
class TasksLeftOut:
    metric: str
    task_ids: list[str]
    kind: Literal["tasks_left_out"] = "tasks_left_out"


@dataclass(frozen=True)
class FewerQuestions:
    """A share counts only some of its questions."""

    target: str
    made_of: list[str]
    kind: Literal["fewer_questions"] = "fewer_questions"


@dataclass(frozen=True)
class VideosOfBaseline:
    """The candidate has videos that the baseline has too."""

    run: str
    task_ids: list[str]
    videos: int
    """All that the run has."""
    kind: Literal["videos_of_baseline"] = "videos_of_baseline"


@dataclass(frozen=True)
class InputNotice:
    """What one of the runs found wrong with its inputs."""

    side: Side
    run: str
    notice: Notice
    kind: Literal["input_notice"] = "input_notice"


GateCaution = (
    CheckFinding | MetricLeftOut | TasksLeftOut | FewerQuestions | VideosOfBaseline | InputNotice | Caution
)
"""What to know about a decision. It does not change it."""
