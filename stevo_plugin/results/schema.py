"""The JSON Schema of summary.json. Within a version, keys may be added but never changed or removed."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.json_schema import GenerateJsonSchema

from stevo_plugin.criteria.protocols import CRITERIA, DERIVED, METRICS, PROTOCOLS, QUESTIONS
from stevo_plugin.results.gate.result import GateResult
from stevo_plugin.results.scores import CATEGORY_ORDER, OCCLUSION_ORDER, reference_averages
from stevo_plugin.results.summary import SCHEMA_VERSION
from stevo_plugin.voting.store import Vote
from stevo_plugin.voting.tally import MODES, Tally

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0)]
CriterionName = Annotated[str, Field(json_schema_extra={"enum": list(CRITERIA)})]
Category = Annotated[str, Field(json_schema_extra={"enum": list(CATEGORY_ORDER)})]
Occlusion = Annotated[str, Field(json_schema_extra={"enum": list(OCCLUSION_ORDER)})]


class _Record(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


def _with_fields(name: str, description: str, fields: dict[str, Any]) -> type[_Record]:
    return create_model(name, __base__=_Record, __doc__=description, **fields)


class Rate(_Record):
    """Higher is better. A task without a verdict is in neither count."""

    rate: Share | None
    passed: Count
    judged: Count
    ci95: tuple[Share, Share] | None
    """Allows for the likeness of a scene's tasks. Null, like the rate, where nothing was judged."""


Metrics: Any = _with_fields("Metrics", "Every metric's rate.", dict.fromkeys(METRICS, (Rate, ...)))
Verdicts: Any = _with_fields(
    "Verdicts",
    "Raw answers: true is bad for artifact and physical_inaccuracy. Null is an abstention.",
    dict.fromkeys((*QUESTIONS, *DERIVED), (bool | None, None)),
)
Averages: Any = _with_fields(
    "Averages",
    "The reference's statistics: plain means of the raw answers.",
    dict.fromkeys(reference_averages([], QUESTIONS), (Share | None, None)) | {"num_tasks": (Count, ...)},
)


class Annotation(Verdicts):  # type: ignore[misc]
    """One annotator's labels."""

    video_sha256: str | None = None
    """Of the video that was seen."""
    queue: str | None = None
    seed: int | None = None


class Task(Verdicts):  # type: ignore[misc]
    """In the flat layout the verdicts stand here; in the by_judge layout, under llm_evals."""

    task_id: str
    task_level: int | None
    llm_evals: dict[str, Verdicts] = Field(default_factory=dict)
    annotations: dict[str, Annotation] = Field(default_factory=dict)
    scene: str
    category: Category
    occlusion: Occlusion
    prompt: str
    init_frame: str | None
    video: str | None
    """Like every path here, relative to the run folder."""
    video_sha256: str | None


class Problem(_Record):
    task_id: str
    criterion: CriterionName
    reason: str


class Coverage(_Record):
    tasks_expected: Count
    tasks_judged: Count
    missing: list[str]
    """Tasks with no video."""
    errors: list[Problem]
    """Items with no verdict. None of them counts as a no."""


class Usage(_Record):
    calls: Count
    failed_calls: Count
    input_tokens: Count
    output_tokens: Count
    cached_tokens: Count
    cost_usd: float | None
    """Null once a call has no known price."""


class TotalUsage(Usage):
    """Of all calls into this folder, with the last one's apart."""

    latest: Usage


class Judge(_Record):
    provider: str
    model: str
    settings: dict[str, Any]


class Settings(_Record):
    judges: list[Judge]
    ensemble_size: int
    ensemble_mode: str = Field(json_schema_extra={"enum": list(MODES)})
    rubrics: str
    """A digest of the prompt templates."""
    screening: bool


class Protocol(_Record):
    """All that must be equal for two runs to be comparable."""

    name: str = Field(json_schema_extra={"enum": list(PROTOCOLS)})
    camera: bool | None
    screening: bool
    criteria: dict[str, Settings | None]
    """Null for a criterion that only the reference has judged."""
    imported: list[CriterionName]
    """The criteria that hold verdicts cast by the reference."""
    tasks: dict[str, str | None]
    """By task id, a digest of all that judges are told about it."""


class Item(_Record):
    tallies: dict[str, Tally] = {}
    error: str | None = None
    warning: str | None = None
    model_versions: list[str] = []
    prediction: str | None = None
    """A key of predictions."""
    imported: bool = False


class Judging(_Record):
    """One criterion, as one judge or panel saw it. The last of a criterion gives the metrics."""

    criterion: CriterionName
    judge: str
    settings: Settings | None
    items: dict[str, Item]


class Summary(_Record):
    """A STEVO-Bench run, as pytest-stevo writes it to summary.json."""

    schema_version: int = Field(json_schema_extra={"const": SCHEMA_VERSION})
    run_name: str
    notice: str | None
    """Set when the figures are a screening estimate and not a score. Show it with them."""
    complete: bool
    """Every expected task has every verdict of the protocol."""
    coverage: Coverage
    warnings: list[Problem]
    metrics: Metrics
    by_category: dict[str, Metrics]
    by_occlusion: dict[str, Metrics]
    gate: GateResult | None
    """The last call's decision. Null if that call had no gate."""
    usage: TotalUsage
    protocol: Protocol
    model_versions: dict[str, list[str]]
    """By criterion, the versions that the services said had answered."""
    num_tasks: Count
    overall: Averages | dict[str, Averages]
    """In the by_judge layout, keyed by the judge's slug. So is each level of by_level."""
    by_level: dict[str, Averages | dict[str, Averages]]
    tasks: list[Task]
    unjudged_tasks: list[Task]
    layout: Literal["flat", "by_judge"]
    outputs: str | None
    dataset_revision: str | None
    shards: list[str]
    judgings: list[Judging]
    predictions: dict[str, Vote]
    """The processes that videos were held to. A run with this one as its baseline adopts them."""


class _Plain(GenerateJsonSchema):
    """No title that repeats a key, and no default: an absent verdict is not a null one."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])


def summary_schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$id": f"urn:pytest-stevo:summary:{SCHEMA_VERSION}",
        **Summary.model_json_schema(schema_generator=_Plain),
    }
