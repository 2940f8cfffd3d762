"""The options' values, read and checked once, in a form that a worker can be sent."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from stevo_plugin.benchmark.dataset import DEFAULT_TASKS
from stevo_plugin.benchmark.selection import select
from stevo_plugin.benchmark.submission import Submission
from stevo_plugin.criteria.authors import as_the_authors_ask
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.checkout import Checkout, load_checkout
from stevo_plugin.criteria.criterion import Criterion
from stevo_plugin.criteria.extra import ExtraCriterion, as_criterion, load_extra_criteria
from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.errors import SetupError
from stevo_plugin.judges import DEFAULT_JUDGE, Judge, JudgeSettings, make_judge
from stevo_plugin.judges.service import shown_address
from stevo_plugin.option_values import gate_arguments, read_options
from stevo_plugin.options import OPTIONS, flag_of, keyword_of
from stevo_plugin.runs.layout import STORE
from stevo_plugin.spelling import Spelling
from stevo_plugin.storage import file_name
from stevo_plugin.voting import Ensemble

_TO_REPEAT = (
    *("reference", "rubrics", "extra-criteria", "criteria", "pattern", "exclude-baseline"),
    *("fps", "tier", "reply-limit", "timeout", "concurrency", "rpm", "budget", "prices"),
)


@dataclass(frozen=True)
class Settings:
    """A field that has an option's name gets that option's value, unless `read_settings` derives it."""

    spelling: Spelling
    started_in: Path
    outputs: tuple[Path, ...]
    tasks: Path
    download_tasks: bool
    run_dir: Path
    run_name: str | None
    protocol: str | None
    criteria: tuple[str, ...]
    """The names of those to judge."""
    extra_criteria: dict[str, ExtraCriterion]
    sample: int | None
    pattern: str | None
    exclude_baseline: bool
    shard: tuple[int, int] | None
    camera: Literal["auto", "on", "off"]
    download_urls: bool
    judges: tuple[str, ...]
    criterion_judges: dict[str, list[str]]
    judge_settings: JudgeSettings
    ensemble_size: int
    ensemble_mode: str | None
    all_votes: bool
    wait: float | None
    diagnose: bool
    predictions: Path | None
    rubrics: Path | None
    reference: Checkout | None
    store: Path
    overwrite: bool
    offline: bool
    concurrency: int
    rpm: float | None
    attempts: int
    estimate: bool
    budget: float | None
    prices: Path | None
    allow_failures: bool
    gate: dict[str, Any]
    """The arguments of `parse_gate`. Only the process that keeps the run folder reads the baselines."""
    options_to_repeat: dict[str, Any]
    """By name, those that a command for another seed needs too, and that a summary does not record."""

    @property
    def gated(self) -> bool:
        return bool(self.gate["minimums"] or self.gate["baselines"])

    def selected(self, submission: Submission) -> set[str]:
        """The ids that the sample, the pattern and the shard leave."""
        return select(
            submission,
            pattern=self.pattern,
            exclude_baseline=self.exclude_baseline,
            shard=self.shard,
            sample=self.sample,
        )

    def criterion(self, name: str) -> Criterion:
        """As this command asks it."""
        if name not in CRITERIA:
            return as_criterion(name, self.extra_criteria[name])
        return as_the_authors_ask(CRITERIA[name], self.reference) if self.reference else CRITERIA[name]


def read_settings(
    given: Mapping[str, Any], started_in: Path | None = None, spelling: Spelling | None = None
) -> Settings:
    """`given` is keyed by the options' names, as in `run-dir`. None is the same as absent."""
    here = started_in or Path.cwd()
    values = {name: _absolute(value, here) for name, value in read_options(given).items()}
    if values["overwrite"] and values["offline"]:
        raise SetupError("--stevo-overwrite votes afresh and --stevo-offline casts no vote. Choose one.")
    extra = load_extra_criteria(values["extra-criteria"]) if values["extra-criteria"] else {}
    tasks = values["tasks"] or here / DEFAULT_TASKS
    protocol = values["protocol"] or "paper"
    criteria = _criteria(values["criteria"], protocol, extra)
    derived = {
        "spelling": spelling or Spelling(),
        "started_in": here,
        "tasks": tasks,
        "download_tasks": tasks == here / DEFAULT_TASKS and not values["offline"],
        "run_name": _run_name(values["run-name"]),
        "criteria": criteria,
        "reference": _checkout(values, {*PROTOCOLS[protocol].criteria, *criteria}),
        "extra_criteria": extra,
        "judges": values["judge"] or (DEFAULT_JUDGE,),
        "criterion_judges": _criterion_judges(values["criterion-judge"], extra),
        "judge_settings": JudgeSettings(**_fields_of(JudgeSettings, values), servers=tuple(values["server"])),
        "store": values["cache-dir"] or values["run-dir"] / STORE,
        "gate": gate_arguments(values, extra),
        "options_to_repeat": _options_to_repeat(values, criteria),
    }
    return Settings(**(_fields_of(Settings, values) | derived))


def _fields_of(record: type[Settings | JudgeSettings], values: Mapping[str, Any]) -> dict[str, Any]:
    """The values of the options that have a field in `record`."""
    names = {field.name for field in fields(record)}
    return {keyword_of(name): value for name, value in values.items() if keyword_of(name) in names}


def _options_to_repeat(values: Mapping[str, Any], criteria: Collection[str]) -> dict[str, Any]:
    given = [name for name in _TO_REPEAT if values[name] and values[name] != OPTIONS[name].default]
    options = {name: values[name] for name in given}
    if values["criteria"]:
        options["criteria"] = ",".join(criteria)
    if values["server"]:
        options["server"] = [shown_address(url) for url in values["server"]]
    return options


def _absolute(value: Any, here: Path) -> Any:
    """Paths must outlast a change of the working folder. Other values stay as they are."""
    if isinstance(value, tuple):
        return tuple(_absolute(each, here) for each in value)
    if isinstance(value, Path):
        return Path(os.path.normpath(here / value))
    return value


def _checkout(values: Mapping[str, Any], criteria: Collection[str]) -> Checkout | None:
    if values["reference"] is None:
        return None
    if values["rubrics"]:
        raise SetupError("--stevo-reference and --stevo-rubrics each give the prompts. Choose one.")
    asked = [question.name for name in CRITERIA if name in criteria for question in CRITERIA[name].asked]
    return load_checkout(values["reference"], asked)


def check_asks_as_reference(judge: Judge) -> None:
    """Refuse a judge whose requests would not be the reference's."""
    if judge.screening:
        raise SetupError(f"The {judge.name} judge reads no prompt. Leave out --stevo-reference.")
    if unlike := judge.settings_unlike_the_reference():
        flags = " and ".join(map(flag_of, unlike))
        raise SetupError(
            f"With {flags}, {judge.name} would not be sent the reference's requests. Leave that out, or "
            "leave out --stevo-reference."
        )


def _run_name(name: str | None) -> str | None:
    if name is not None and file_name(name) != name:
        raise SetupError(
            f"--stevo-run-name={name} must be a plain folder name. --stevo-run-dir says where it goes."
        )
    return name


def _criteria(text: str | None, protocol: str, extra: Collection[str]) -> tuple[str, ...]:
    if text is None:
        return (*PROTOCOLS[protocol].criteria, *extra)
    names = {_criterion(name.strip(), "criteria", extra) for name in text.split(",")}
    if "physics" in names and protocol != "physics":
        raise SetupError("The physics criterion belongs to another protocol: add --stevo-protocol=physics.")
    return tuple(name for name in (*CRITERIA, *extra) if name in names)


def _criterion(name: str, option: str, extra: Collection[str]) -> str:
    if name not in (known := [*CRITERIA, *extra]):
        raise SetupError(f"--stevo-{option}: {name!r} is not a criterion. Use: {', '.join(known)}.")
    return name


def _criterion_judges(texts: Sequence[str], extra: Collection[str]) -> dict[str, list[str]]:
    judges: dict[str, list[str]] = {}
    for text in texts:
        criterion, _, judge = text.partition("=")
        if not judge:
            raise SetupError(f"--stevo-criterion-judge={text} must look like state=gemini:MODEL.")
        judges.setdefault(_criterion(criterion, "criterion-judge", extra), []).append(judge)
    return judges


class EnsembleFactory:
    """The judges and ensembles that the settings ask for."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._made: dict[str, Judge] = {}

    def judges(self, given: Sequence[str | Judge] = ()) -> list[Judge]:
        """One object for each name, so that the criteria share a judge's uploads."""
        return [
            each if isinstance(each, Judge) else self._judge(each) for each in given or self._settings.judges
        ]

    def ensemble(self, criterion: str, judges: Sequence[Judge] | None = None) -> Ensemble:
        settings = self._settings
        if judges is None:
            judges = self.judges(settings.criterion_judges.get(criterion, ()))
        mode = settings.ensemble_mode or settings.criterion(criterion).mode
        return Ensemble(judges, size=settings.ensemble_size, mode=mode)

    def _judge(self, name: str) -> Judge:
        if name not in self._made:
            self._made[name] = make_judge(name, self._settings.judge_settings)
        return self._made[name]


def new_ensembles(settings: Settings) -> dict[str, Ensemble]:
    """By criterion."""
    factory = EnsembleFactory(settings)
    return {name: factory.ensemble(name) for name in settings.criteria}
