"""The judges and settings that a calibration compares."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import TypeVar

from stevo_plugin.digests import json_sha256
from stevo_plugin.judges import Judge, JudgeSettings, make_judge
from stevo_plugin.storage import file_name

_Setting = TypeVar("_Setting")


@dataclass(frozen=True)
class JudgeSetup:
    """A judge with one combination of settings: a column of the calibration."""

    judge: Judge
    options: dict[str, str]
    """The --stevo-* options that set it up, without the prefix."""

    @property
    def label(self) -> str:
        settings = (f"{name}={value}" for name, value in self.options.items() if name != "judge")
        return " ".join([self.judge.name, *settings])

    @property
    def run_name(self) -> str:
        return file_name(self.label.replace(" ", "_"))


def judge_setups(
    specs: Sequence[str],
    *,
    fps: Sequence[float] = (),
    resolutions: Sequence[str] = (),
    thinking: Sequence[str] = (),
    sizes: Sequence[int] = (),
) -> list[JudgeSetup]:
    """Every combination, except those that a judge cannot tell apart."""
    found: dict[str, JudgeSetup] = {}
    for spec, rate, resolution, level, size in product(
        specs, _or_default(fps), _or_default(resolutions), _or_default(thinking), _or_default(sizes)
    ):
        judge = make_judge(spec, JudgeSettings(fps=rate, resolution=resolution, thinking=level))
        given = {
            "fps": f"{rate:g}" if rate else None,
            "resolution": resolution,
            "thinking": level,
            "ensemble-size": size,
        }
        options = {}
        if not judge.screening:
            options = {name: str(value) for name, value in given.items() if value}
        key = json_sha256([judge.name, judge.fingerprint(), options.get("ensemble-size")])
        found.setdefault(key, JudgeSetup(judge, {"judge": spec, **options}))
    return list(found.values())


def _or_default(values: Sequence[_Setting]) -> Sequence[_Setting | None]:
    return values or [None]
