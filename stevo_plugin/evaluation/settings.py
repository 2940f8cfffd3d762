"""The options' values, read and checked once, in a form that a worker can be sent."""

import math
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from stevo_plugin.benchmark.dataset import DEFAULT_TASKS
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.criterion import MODES, Criterion
from stevo_plugin.criteria.extra import ExtraCriterion, as_criterion, load_extra_criteria
from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.errors import SetupError
from stevo_plugin.judges import DEFAULT_JUDGE, Judge, JudgeSettings, make_judge
from stevo_plugin.options import REPEATABLE
from stevo_plugin.runs.layout import STORE
from stevo_plugin.storage import file_name
from stevo_plugin.voting import Ensemble

_Choice = TypeVar("_Choice", bound=str)
_CAMERA_MODES: tuple[Literal["auto", "on", "off"], ...] = ("auto", "on", "off")


@dataclass(frozen=True)
class Settings:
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

    def criterion(self, name: str) -> Criterion:
        return CRITERIA.get(name) or as_criterion(name, self.extra_criteria[name])


class _Reader:
    """Values come as text from a command line, or as numbers, paths and lists from Python."""

    def __init__(self, given: Mapping[str, Any], started_in: Path) -> None:
        self._given, self._started_in = given, started_in

    def switch(self, name: str) -> bool:
        if not isinstance(value := self._given.get(name) or False, bool | int):
            raise SetupError(f"--stevo-{name} is on or off: give True or False, not {value!r}.")
        return bool(value)

    def texts(self, name: str) -> list[str]:
        given = self._given.get(name)
        nothing = (
            None in given.values() if isinstance(given, Mapping) else name == "baseline" and given in ([], ())
        )
        if nothing:  # most often a search that found no file, and the gate would be lost with it
            raise SetupError(f"--stevo-{name} is given with no value: {given!r}. Give one, or leave it out.")
        if isinstance(given, Mapping):
            given = [f"{key}={each}" for key, value in given.items() for each in _as_list(value)]
        texts = [str(value).strip() for value in _as_list(given)]
        if not all(texts):  # most often a CI variable that is not set
            raise SetupError(f"--stevo-{name} is empty. Give it a value or leave it out.")
        if len(texts) > 1 and name not in REPEATABLE:
            raise SetupError(f"--stevo-{name} takes one value, and got {len(texts)}: {', '.join(texts)}.")
        return texts

    def text(self, name: str) -> str | None:
        return next(iter(self.texts(name)), None)

    def joined(self, name: str, separator: str) -> str | None:
        """For a value that Python would give as a list."""
        given = self._given.get(name)
        return separator.join(map(str, given)) if isinstance(given, list | tuple | set) else self.text(name)

    def paths(self, name: str) -> list[Path]:
        return [
            Path(os.path.normpath(self._started_in / Path(text).expanduser())) for text in self.texts(name)
        ]

    def path(self, name: str) -> Path | None:
        return next(iter(self.paths(name)), None)

    def choice(self, name: str, choices: Sequence[_Choice]) -> _Choice | None:
        text = self.text(name)
        if text is not None and text not in choices:
            raise SetupError(f"--stevo-{name}={text} is not known. Use one of: {', '.join(choices)}.")
        return next((choice for choice in choices if choice == text), None)

    def whole(self, name: str, *, least: int = 1) -> int | None:
        text = self.text(name)
        if text is not None and not (text.isdecimal() and int(text) >= least):
            raise SetupError(f"--stevo-{name}={text} must be a whole number from {least} up.")
        return None if text is None else int(text)

    def amount(self, name: str, *, zero: bool = False) -> float | None:
        text = self.text(name)
        if text is None:
            return None
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not (math.isfinite(value) and (value > 0 or (zero and value == 0))):
            raise SetupError(f"--stevo-{name}={text} must be a positive number, such as 2 or 0.5.")
        return value


def _as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def read_settings(given: Mapping[str, Any], started_in: Path | None = None) -> Settings:
    """`given` is keyed by the options' names, as in `run-dir`. None is the same as absent."""
    here = started_in or Path.cwd()
    read = _Reader(given, here)
    extra = load_extra_criteria(file) if (file := read.path("extra-criteria")) else {}
    protocol = read.choice("protocol", list(PROTOCOLS))
    run_dir, tasks = read.path("run-dir") or here / "runs", read.path("tasks") or here / DEFAULT_TASKS
    if read.switch("overwrite") and read.switch("offline"):
        raise SetupError("--stevo-overwrite votes afresh and --stevo-offline casts no vote. Choose one.")
    return Settings(
        started_in=here,
        outputs=tuple(read.paths("outputs")),
        tasks=tasks,
        download_tasks=tasks == here / DEFAULT_TASKS and not read.switch("offline"),
        run_dir=run_dir,
        run_name=_run_name(read.text("run-name")),
        protocol=protocol,
        criteria=_criteria(read.joined("criteria", ","), protocol or "paper", extra),
        extra_criteria=extra,
        sample=read.whole("sample"),
        pattern=read.text("pattern"),
        exclude_baseline=read.switch("exclude-baseline"),
        shard=_shard(read.joined("shard", "/")),
        camera=read.choice("camera", _CAMERA_MODES) or "auto",
        download_urls=read.switch("download-urls"),
        judges=tuple(read.texts("judge")) or (DEFAULT_JUDGE,),
        criterion_judges=_criterion_judges(read.texts("criterion-judge"), extra),
        judge_settings=JudgeSettings(
            fps=read.amount("fps"),
            resolution=read.text("resolution"),
            thinking=read.text("thinking"),
            tier=read.text("tier"),
            timeout=read.amount("timeout"),
            frames=read.whole("frames"),
            reply_limit=read.whole("reply-limit"),
        ),
        ensemble_size=read.whole("ensemble-size") or 3,
        ensemble_mode=read.choice("ensemble-mode", MODES),
        all_votes=read.switch("all-votes"),
        wait=read.amount("wait", zero=True),
        diagnose=read.switch("diagnose"),
        predictions=read.path("predictions"),
        rubrics=read.path("rubrics"),
        store=read.path("cache-dir") or run_dir / STORE,
        overwrite=read.switch("overwrite"),
        offline=read.switch("offline"),
        concurrency=read.whole("concurrency") or 64,
        rpm=read.amount("rpm"),
        attempts=read.whole("attempts") or 10,
        estimate=read.switch("estimate"),
        budget=read.amount("budget", zero=True),
        prices=read.path("prices"),
        allow_failures=read.switch("allow-failures"),
        gate={
            "minimums": read.texts("min"),
            "baselines": read.paths("baseline"),
            "metrics": read.joined("gate-metrics", ","),
            "margins": read.texts("margin"),
            "allow_missing": read.whole("allow-missing", least=0) or 0,
            "allow_protocol_change": read.switch("allow-protocol-change"),
            "extra_metrics": list(extra),
        },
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


def _shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise SetupError(f"--stevo-shard={text} must be I/N with I from 1 to N, such as 1/4.")
    return int(match[1]), int(match[2])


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
