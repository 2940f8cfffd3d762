"""What a reader of agreement figures should know, and the answer to whether a judge can be replaced."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class UnreadableLabel:
    error: str
    kind: Literal["unreadable_label"] = "unreadable_label"


@dataclass(frozen=True)
class OutdatedLabels:
    """They are of another video than the run records."""

    count: int
    kind: Literal["outdated_labels"] = "outdated_labels"


@dataclass(frozen=True)
class LabelsOfUnknownOrigin:
    count: int
    kind: Literal["labels_of_unknown_origin"] = "labels_of_unknown_origin"


@dataclass(frozen=True)
class SkippedInQueue:
    tasks: int
    kind: Literal["skipped_in_queue"] = "skipped_in_queue"


@dataclass(frozen=True)
class FewLabels:
    kind: Literal["few_labels"] = "few_labels"


@dataclass(frozen=True)
class NotYetCorrected:
    """These metrics are unfinished, so there is no rate to correct."""

    metrics: list[str]
    kind: Literal["not_yet_corrected"] = "not_yet_corrected"


@dataclass(frozen=True)
class NotYetCompared:
    """The judge has yet to finish these questions, so its answers to them are set against nobody's."""

    run: str
    questions: list[str]
    kind: Literal["not_yet_compared"] = "not_yet_compared"


@dataclass(frozen=True)
class JudgeChosen:
    """The folder holds several."""

    run: str
    judge: str
    kind: Literal["judge_chosen"] = "judge_chosen"


@dataclass(frozen=True)
class AgreedByRule:
    run: str
    question: str
    by_rule: int
    others: int
    others_agreed: int
    kind: Literal["agreed_by_rule"] = "agreed_by_rule"


@dataclass(frozen=True)
class MixedProtocols:
    kind: Literal["mixed_protocols"] = "mixed_protocols"


@dataclass(frozen=True)
class MixedDefinitions:
    question: str
    kind: Literal["mixed_definitions"] = "mixed_definitions"


@dataclass(frozen=True)
class MixedJudges:
    judges: list[str]
    kind: Literal["mixed_judges"] = "mixed_judges"


RaterFinding = (
    UnreadableLabel
    | OutdatedLabels
    | LabelsOfUnknownOrigin
    | SkippedInQueue
    | FewLabels
    | NotYetCorrected
    | NotYetCompared
    | JudgeChosen
    | AgreedByRule
    | MixedProtocols
    | MixedDefinitions
    | MixedJudges
)


@dataclass(frozen=True)
class SwitchNote:
    """Something about two judges' runs that limits their comparison."""

    kind: Literal[
        "screening",
        "one_judge",
        "not_compared",
        "protocols_differ",
        "rubrics_differ",
        "only_a_has_authors_prompts",
        "only_b_has_authors_prompts",
    ]
    criteria: tuple[str, ...] = ()


@dataclass(frozen=True)
class NothingToSwitch:
    answer: Literal["same_judge"] = "same_judge"


@dataclass(frozen=True)
class OnlyAnEstimate:
    answer: Literal["no"] = "no"


@dataclass(frozen=True)
class MovesAScore:
    title: str
    difference: float
    ci95: list[float]
    answer: Literal["no"] = "no"


@dataclass(frozen=True)
class PassesOtherVideos:
    question: str
    kappa: float
    answer: Literal["no"] = "no"


@dataclass(frozen=True)
class CanReplace:
    titles: list[str] | None
    """The metrics on which that was shown. None stands for every metric."""
    answer: Literal["yes"] = "yes"


@dataclass(frozen=True)
class HeldToOtherPredictions:
    videos: int
    answer: Literal["unknown"] = "unknown"


@dataclass(frozen=True)
class AnswersOpen:
    count: int
    answer: Literal["unknown"] = "unknown"


@dataclass(frozen=True)
class NoSharedVerdict:
    question: str
    answer: Literal["unknown"] = "unknown"


@dataclass(frozen=True)
class VotesInDoubt:
    answer: Literal["unknown"] = "unknown"


@dataclass(frozen=True)
class BiasNotRuledOut:
    title: str
    videos: int
    largest: float
    answer: Literal["unknown"] = "unknown"


@dataclass(frozen=True)
class AgreementNotShown:
    questions: list[str]
    answer: Literal["unknown"] = "unknown"


SwitchDoubt = (
    HeldToOtherPredictions
    | AnswersOpen
    | NoSharedVerdict
    | VotesInDoubt
    | BiasNotRuledOut
    | AgreementNotShown
)
SwitchConclusion = (
    NothingToSwitch | OnlyAnEstimate | MovesAScore | PassesOtherVideos | CanReplace | SwitchDoubt
)
