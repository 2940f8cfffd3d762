"""The one definition of summary.json. The writer is typed by it, the reader checks by it, and the published
JSON Schema is made from it. Within a version, keys may be added but never changed or removed.

These are plain types, because importing pydantic would add 0.13 s to every run. It loads only to check a
summary that the user hands over, and to write the schema.
"""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict

from stevo_plugin.criteria.criterion import Mode
from stevo_plugin.criteria.extra import ExtraCriterion
from stevo_plugin.criteria.protocols import DERIVED, METRICS, QUESTIONS
from stevo_plugin.runs.input_findings import InputFinding
from stevo_plugin.voting.ensemble import Tally
from stevo_plugin.voting.store import Vote
from stevo_plugin.voting.usage import Usage

if TYPE_CHECKING:
    from pydantic import TypeAdapter

SCHEMA_VERSION: Literal[1] = 1


class _Keywords:
    """More JSON Schema keywords for a type."""

    def __init__(self, **keywords: Any) -> None:
        self._keywords = keywords

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        return {**handler(schema), **self._keywords}


Share = Annotated[float, _Keywords(minimum=0, maximum=1)]
Count = Annotated[int, _Keywords(minimum=0)]


class FigureRecord(TypedDict):
    """Higher is better. A task without a verdict is in neither count."""

    rate: Share | None
    """Null unless the figure is final."""
    passed: float
    """A whole number, except in mean_pass_rate, where a task can pass in part."""
    judged: Count
    """Videos with a verdict. For one seed, that is tasks."""
    ci95: list[Share] | None
    """Allows for the likeness of a scene's tasks. Null where the rate is."""
    standing: NotRequired[Literal["final", "unfinished", "unmeasured"]]
    """Unfinished while verdicts are awaited. Unmeasured where no judge answered."""
    range: NotRequired[list[Share] | None]
    """The lowest and the highest rate that an unfinished figure can end at."""
    lacking: NotRequired[dict[str, Count]]
    """Other videos: cut_off, stale, pending, doubtful, error, missing, abstained or not_selected."""


_FIRST_METRICS = [name for name in METRICS if name != "mean_pass_rate"]
Metrics = Annotated[
    dict[str, FigureRecord],
    _Keywords(required=_FIRST_METRICS, description="The built-in metrics, and one for each extra criterion."),
]
_VERDICT = {"type": ["boolean", "null"]}
_VERDICTS = dict.fromkeys((*QUESTIONS, *DERIVED), _VERDICT)
Verdicts = Annotated[
    dict[str, bool | None],
    _Keywords(description="Raw answers: true is bad for artifact and physical_inaccuracy. Null abstains."),
]
_AVERAGES = [*(f"avg_{name}" for name in _VERDICTS if name != "state_evol"), "avg_state_evol_success"]
Averages = Annotated[
    dict[str, float | None],
    _Keywords(
        description="The reference's statistics: plain means of the raw answers.",
        properties={
            "num_tasks": {"type": "integer"},
            **{key: {"type": ["number", "null"]} for key in _AVERAGES},
        },
        required=["num_tasks"],
    ),
]


class TaskRecord(TypedDict):
    """In the flat layout the verdicts stand here, and in the by_judge layout under llm_evals.

    An entry that another tool added may have nothing but its id.
    """

    task_id: str
    task_level: NotRequired[int | None]
    llm_evals: NotRequired[dict[str, dict[str, Any]] | None]
    annotations: NotRequired[dict[str, dict[str, Any]] | None]
    """By annotator: the labels, with the video_sha256, queue and seed that they were made under."""
    scene: NotRequired[str]
    category: NotRequired[str]
    occlusion: NotRequired[str]
    """blocker, darkness, pan, none or unknown."""
    prompt: NotRequired[str]
    init_frame: NotRequired[str | None]
    video: NotRequired[str | None]
    """Like every path here, relative to the run folder."""
    video_sha256: NotRequired[str | None]
    derived: NotRequired[bool]
    """A twin that `stevo twins` made, and none of the benchmark's own tasks."""
    benchmark_task: NotRequired[bool]
    """One of the benchmark's own tasks."""
    hidden_for: NotRequired[float]
    """The seconds of hiding that a timed twin asks for."""
    hidden_seconds: NotRequired[float | None]
    """The video's longest hiding, as estimated from pixels. Null where no hiding or no return was found."""


class Problem(TypedDict):
    task_id: str
    criterion: str
    reason: str


class Coverage(TypedDict):
    tasks_expected: Count
    tasks_judged: Count
    missing: list[str]
    """Tasks with no video."""
    errors: list[Problem]
    """Items with no verdict. None of them counts as a no."""
    pending: NotRequired[Count]
    """Items that wait for a batch job."""
    unfinished: NotRequired[Count]
    """Items that were selected and never reported, or whose votes were discarded."""


@dataclass(frozen=True)
class TotalUsage(Usage):
    """Of all commands that judged into this folder, with the last one's apart."""

    latest: Usage = Usage()  # noqa: RUF009 - it is frozen


class JudgeRecord(TypedDict):
    provider: str
    model: str
    settings: dict[str, Any]


class EnsembleRecord(TypedDict):
    judges: list[JudgeRecord]
    ensemble_size: int
    ensemble_mode: Mode
    rubrics: str
    """A digest of the prompt templates, or of the authors' prompt functions."""
    screening: bool
    prompts: NotRequired[Literal["authors"]]
    """Absent for rubrics: those of pytest-stevo, or the user's own."""


def judge_names(ensemble: EnsembleRecord) -> list[str]:
    return [f"{judge['provider']}:{judge['model']}" for judge in ensemble["judges"]]


class PromptsRecord(TypedDict):
    """Whose prompts the benchmark's criteria were judged with."""

    source: Literal["authors", "pytest-stevo"]
    """The second also stands for rubrics that --stevo-rubrics replaced, which have another hash."""
    hash: str
    """Of the prompts of all those criteria. `protocol.criteria` has one for each."""
    commit: str | None
    """Of the authors' checkout, with -dirty if its prompts were edited. Null unless there is just one."""
    not_the_authors: list[str]
    """What was asked with other prompts beside theirs: the user's own criteria, and `diagnosis`."""


class ProtocolRecord(TypedDict):
    """All that must be equal for two runs to be comparable."""

    name: str
    camera: bool | None
    screening: bool
    criteria: dict[str, EnsembleRecord | None]
    """Null for a criterion that only the reference has judged."""
    imported: list[str]
    """The criteria that hold verdicts cast by the reference."""
    tasks: dict[str, str | None]
    """By task id, a digest of all that judges are told about it."""


class SamplingRecord(TypedDict, total=False):
    """How a video was shown to a judge whose usual frames would all have missed its hiding."""

    fps: float
    times: list[float]


class ItemRecord(TypedDict, total=False):
    """One result. Its verdicts stand in its task's entry."""

    tallies: dict[str, Tally]
    error: str | None
    cut_off: bool
    """The error is a stop, or came after some vote, so its metrics have no rate yet."""
    judge_failed: bool
    """The error is the judge's. Many of these leave a metric with no rate."""
    pending: bool
    warning: str | None
    model_versions: list[str]
    sampling: dict[str, SamplingRecord]
    """By judge. Absent where each was shown its usual frames."""
    prediction: str | None
    """A key of predictions."""
    imported: bool
    modes: list[str]
    """The ways in which it failed, by its votes or its diagnosis."""
    diagnosis_error: str | None
    overwrites: list[str]
    """The overwrites of this item that came before its votes. Any other in the store makes it stale."""
    earlier: "ItemRecord"
    """What stood before a try that gave no verdict. It counts nowhere."""
    verdicts: Verdicts
    """Only in `earlier`."""


class JudgingRecord(TypedDict):
    """One criterion, as one judge or panel saw it. The last of a criterion gives the metrics."""

    criterion: str
    judge: str
    settings: EnsembleRecord | None
    items: dict[str, ItemRecord]
    commit: NotRequired[str]
    """Of the checkout that gave the authors' prompts."""
    weights: NotRequired[dict[str, str]]
    """By judge, what its server said that it held: a path, an id or a digest."""
    usual_frames_only: NotRequired[bool]
    """The judge may not have been shown a brief hiding: an earlier release judged, or `fps` was set to 1."""
    unfinished: NotRequired[dict[str, Literal["cut_off", "stale"]]]
    """By task id, the items that were selected and have no verdict yet, or whose votes were discarded."""


class SampleRecord(TypedDict):
    """The tasks that --stevo-sample chose."""

    size: Count
    tasks: list[str]
    complete: bool
    """Every task of the sample has every verdict of the protocol."""
    metrics: Metrics
    """Over the sample alone, whatever else the folder holds."""


class ModeCount(TypedDict):
    mode: str
    title: str
    count: Count
    """Videos. One video can break coherence in several ways."""
    tasks: list[str]


class ModeRanking(TypedDict):
    failed: Count
    modes: list[ModeCount]
    """Those that were found, the most common first and `unclear` last."""
    unnamed: Count
    """Failed videos with no mode: they were not diagnosed, or their votes name none."""
    unnamed_tasks: list[str]


class CriterionModes(ModeRanking):
    by_category: dict[str, ModeRanking]
    by_occlusion: dict[str, ModeRanking]


class StoredRun(TypedDict):
    """The keys that a run is read back from. The others are worked out afresh."""

    schema_version: Literal[1]
    stevo_version: NotRequired[str]
    """Of the pytest-stevo that wrote this file."""
    run_name: str
    coverage: Coverage
    usage: TotalUsage
    protocol: ProtocolRecord
    gate: dict[str, Any] | None
    """The last command's decision. Null if it had no gate."""
    tasks: list[TaskRecord]
    unjudged_tasks: list[TaskRecord]
    layout: Literal["flat", "by_judge"]
    outputs: str | None
    dataset_revision: str | None
    shards: list[str]
    shard_videos: NotRequired[dict[str, str]]
    """In a shard, the hash of every video in the outputs folder."""
    sample: NotRequired[SampleRecord | None]
    generator: NotRequired[dict[str, Any] | None]
    """What made the videos: model, settings, checkpoint, step, seed and benchmark_prompts."""
    store: NotRequired[str | None]
    """The vote store that the last command used, unless it lies beside the run folder."""
    input_findings: NotRequired[list[InputFinding]]
    """What the last command noticed about its inputs. `notices` has them in words."""
    input_notices: NotRequired[list[str]]
    """Those of `notices` that the results alone do not show."""
    extra_criteria: NotRequired[dict[str, ExtraCriterion]]
    """The user's own criteria. Each name is a metric too, and a verdict in the tasks' entries."""
    judgings: list[JudgingRecord]
    predictions: dict[str, Vote]
    """The processes that videos were held to. A run with this one as its baseline adopts them."""


class Summary(StoredRun):
    """A STEVO-Bench run, as pytest-stevo writes it to summary.json."""

    notice: str | None
    """Set when the figures are a screening estimate and not a score. Show it with them."""
    complete: bool
    """Every expected task has every verdict of the protocol."""
    prompts: NotRequired[PromptsRecord | None]
    """Null where this program has put no prompt to a judge."""
    notices: NotRequired[list[str]]
    """What a reader of the scores should know about the inputs."""
    findings: NotRequired[list[dict[str, Any]]]
    """The same notices as data, each with its kind."""
    warnings: list[Problem]
    """Verdicts that rest on a vote that is in doubt."""
    metrics: Metrics
    by_category: dict[str, Metrics]
    by_occlusion: dict[str, Metrics]
    by_hidden_seconds: NotRequired[dict[str, Metrics]]
    """By a range of hidden_seconds, such as 2-4, and none. It describes: the model chose the lengths."""
    hidden_seconds_notice: NotRequired[str]
    """That the lengths are estimates from pixels. Show it with them."""
    failure_modes: NotRequired[dict[str, CriterionModes]]
    """How the items failed, by criterion: state, coherence and physics."""
    model_versions: dict[str, list[str]]
    """By criterion, the versions that the services said had answered."""
    num_tasks: Count
    overall: Averages | dict[str, Averages]
    """In the by_judge layout, keyed by the judge's slug. So is each level of by_level."""
    by_level: dict[str, Averages | dict[str, Averages]]


SUMMARY_KEYS = frozenset(Summary.__annotations__)
TASK_KEYS = frozenset(TaskRecord.__annotations__)


def fault_in(summary: dict[str, Any]) -> str | None:
    """The first place where a summary of ours departs from this definition."""
    from pydantic import ValidationError

    try:
        _checker().validate_python(summary)
    except ValidationError as error:
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    return None


@cache
def _checker() -> "TypeAdapter[StoredRun]":
    from pydantic import TypeAdapter

    return TypeAdapter(StoredRun)


def summary_schema(gate: type) -> dict[str, Any]:
    """`gate` is the type of a gate's decision, which belongs to a later step than this format."""
    from pydantic import ConfigDict, TypeAdapter
    from pydantic.json_schema import GenerateJsonSchema

    class Plain(GenerateJsonSchema):
        """No title that repeats a key, and no default."""

        def field_title_should_be_set(self, schema: Any) -> bool:
            return False

        def default_schema(self, schema: Any) -> dict[str, Any]:
            return self.generate_inner(schema["schema"])

    both: Any = tuple[Summary, gate | None]  # type: ignore[valid-type]
    made = TypeAdapter(both, config=ConfigDict(use_attribute_docstrings=True)).json_schema(
        schema_generator=Plain
    )
    summary = made["$defs"].pop("Summary")
    summary["properties"]["gate"]["anyOf"] = made["prefixItems"][1]["anyOf"]
    made["$defs"]["TaskRecord"]["properties"] |= _VERDICTS
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$id": f"urn:pytest-stevo:summary:{SCHEMA_VERSION}",
        **summary,
        "$defs": made["$defs"],
    }
