"""The command line and the ini file, read and checked once, as plain values that a worker can be sent."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

import pytest

from stevo_plugin.benchmark.dataset import DEFAULT_TASKS
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.criterion import MODES
from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.errors import SetupError
from stevo_plugin.judges import DEFAULT_JUDGE, JudgeSettings
from stevo_plugin.names import file_name
from stevo_plugin.runs.layout import STORE

_Choice = TypeVar("_Choice", bound=str)
_CAMERA_MODES: tuple[Literal["auto", "on", "off"], ...] = ("auto", "on", "off")


@dataclass(frozen=True)
class Options:
    started_in: Path
    outputs: tuple[Path, ...]
    tasks: Path
    download_tasks: bool
    run_dir: Path
    run_name: str | None
    protocol: str | None
    criteria: tuple[str, ...]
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


def _key(option: str) -> str:
    return f"stevo_{option}".replace("-", "_")


class Reader:
    """An option on the command line replaces the ini key of the same name."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    def switch(self, name: str) -> bool:
        return bool(self._config.getoption(_key(name)) or self._config.getini(_key(name)))

    def texts(self, name: str) -> list[str]:
        given = self._config.getoption(_key(name))
        values = (self._config.getini(_key(name)) or []) if given is None else given
        texts = [str(value).strip() for value in (values if isinstance(values, list) else [values])]
        if not all(texts):  # most often a CI variable that is not set
            raise SetupError(f"--stevo-{name} is empty. Give it a value or leave it out.")
        return texts

    def text(self, name: str) -> str | None:
        return next(iter(self.texts(name)), None)

    def paths(self, name: str) -> list[Path]:
        """A path in the ini file is relative to that file."""
        config = self._config
        from_ini = config.getoption(_key(name)) is None and config.inipath
        base = config.inipath.parent if config.inipath and from_ini else config.invocation_params.dir
        return [Path(os.path.normpath(base / Path(text).expanduser())) for text in self.texts(name)]

    def path(self, name: str) -> Path | None:
        return next(iter(self.paths(name)), None)

    def choice(self, name: str, choices: Sequence[_Choice]) -> _Choice | None:
        text = self.text(name)
        if text is not None and text not in choices:
            raise SetupError(f"--stevo-{name}={text} is not known. Use one of: {', '.join(choices)}.")
        return next((choice for choice in choices if choice == text), None)

    def whole(self, name: str, default: int, *, least: int = 1) -> int:
        text = self.text(name)
        if text is not None and not (text.isdecimal() and int(text) >= least):
            raise SetupError(f"--stevo-{name}={text} must be a whole number from {least} up.")
        return default if text is None else int(text)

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


def read_options(config: pytest.Config) -> Options:
    read, here = Reader(config), config.invocation_params.dir
    protocol = read.choice("protocol", list(PROTOCOLS))
    run_dir, tasks = read.path("run-dir") or here / "runs", read.path("tasks") or here / DEFAULT_TASKS
    if read.switch("overwrite") and read.switch("offline"):
        raise SetupError("--stevo-overwrite votes afresh and --stevo-offline casts no vote. Choose one.")
    return Options(
        started_in=here,
        outputs=tuple(read.paths("outputs")),
        tasks=tasks,
        download_tasks=tasks == here / DEFAULT_TASKS and not read.switch("offline"),
        run_dir=run_dir,
        run_name=_run_name(read.text("run-name")),
        protocol=protocol,
        criteria=_criteria(read.text("criteria"), protocol or "paper"),
        pattern=read.text("pattern"),
        exclude_baseline=read.switch("exclude-baseline"),
        shard=_shard(read.text("shard")),
        camera=read.choice("camera", _CAMERA_MODES) or "auto",
        download_urls=read.switch("download-urls"),
        judges=tuple(read.texts("judge")) or (DEFAULT_JUDGE,),
        criterion_judges=_criterion_judges(read.texts("criterion-judge")),
        judge_settings=JudgeSettings(
            fps=read.amount("fps"),
            resolution=read.text("resolution"),
            thinking=read.text("thinking"),
            tier=read.text("tier"),
            timeout=read.amount("timeout"),
        ),
        ensemble_size=read.whole("ensemble-size", 3),
        ensemble_mode=read.choice("ensemble-mode", MODES),
        all_votes=read.switch("all-votes"),
        rubrics=read.path("rubrics"),
        store=read.path("cache-dir") or run_dir / STORE,
        overwrite=read.switch("overwrite"),
        offline=read.switch("offline"),
        concurrency=read.whole("concurrency", 64),
        rpm=read.amount("rpm"),
        attempts=read.whole("attempts", 10),
        estimate=read.switch("estimate"),
        budget=read.amount("budget", zero=True),
        prices=read.path("prices"),
        allow_failures=read.switch("allow-failures"),
    )


def _run_name(name: str | None) -> str | None:
    if name is not None and file_name(name) != name:
        raise SetupError(
            f"--stevo-run-name={name} must be a plain folder name. --stevo-run-dir says where it goes."
        )
    return name


def _criteria(text: str | None, protocol: str) -> tuple[str, ...]:
    if text is None:
        return PROTOCOLS[protocol].criteria
    names = {_criterion(name.strip(), "criteria") for name in text.split(",")}
    if "physics" in names and protocol != "physics":
        raise SetupError("The physics criterion belongs to another protocol: add --stevo-protocol=physics.")
    return tuple(name for name in CRITERIA if name in names)


def _criterion(name: str, option: str) -> str:
    if name not in CRITERIA:
        raise SetupError(f"--stevo-{option}: {name!r} is not a criterion. Use: {', '.join(CRITERIA)}.")
    return name


def _criterion_judges(texts: Sequence[str]) -> dict[str, list[str]]:
    judges: dict[str, list[str]] = {}
    for text in texts:
        criterion, _, judge = text.partition("=")
        if not judge:
            raise SetupError(f"--stevo-criterion-judge={text} must look like state=gemini:MODEL.")
        judges.setdefault(_criterion(criterion, "criterion-judge"), []).append(judge)
    return judges


def _shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise SetupError(f"--stevo-shard={text} must be I/N with I from 1 to N, such as 1/4.")
    return int(match[1]), int(match[2])
