"""What tokens cost, from dated data that a user can override. Rates are in US dollars per million tokens."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from stevo_plugin.errors import SetupError
from stevo_plugin.judges.interface import Judge, Tokens

_VERSION = 1
_BUILT_IN = Path(__file__).with_name("prices.json")
# What Anthropic and OpenAI charge for a write to the cache, as a multiple of the input rate.
_CACHE_WRITE = 1.25
_BATCH_SHARE = 0.5


@dataclass(frozen=True)
class _Rates:
    input: float
    output: float
    cached: float
    cache_write: float


@dataclass(frozen=True)
class _Price:
    rates: _Rates
    flex: float
    """The share of the input and output rates that the flex tier costs."""
    long_prompt: tuple[float, _Rates] | None


@dataclass(frozen=True)
class Prices:
    as_of: str
    _by_judge: Mapping[str, _Price]

    @classmethod
    def load(cls, override: Path | None = None, *, today: date | None = None) -> "Prices":
        """The prices in force today. An entry of `override` replaces the built-in one for that judge."""
        today = today or datetime.now(UTC).date()
        as_of, prices = _table(json.loads(_BUILT_IN.read_bytes()), today)
        if override is None:
            return cls(str(as_of), prices)

        from stevo_plugin.user_files import read_yaml

        document = read_yaml(override)
        try:
            own_date, own = _table(document, today)
        except ValueError as error:
            raise SetupError(f"The prices in {override} cannot be used: {error}.") from None
        dated = f" of {own_date}" if own_date else ""
        return cls(f"{as_of}, with {override.name}{dated}", prices | own)

    def cost(self, judge: Judge, tokens: Tokens) -> float | None:
        """In US dollars; None if the judge's price is unknown."""
        if judge.screening:
            return 0.0
        price = self._by_judge.get(judge.name)
        if price is None and judge.provider == "vertex":
            price = self._by_judge.get(f"gemini:{judge.model}")
        if price is None:
            return None
        long = price.long_prompt
        rates = long[1] if long and tokens.input > long[0] else price.rates
        share = {"flex": price.flex, "batch": _BATCH_SHARE}.get(_billed_tier(judge, tokens) or "", 1)
        cached = min(tokens.cached, tokens.input)
        written = min(tokens.cache_writes, tokens.input - cached)
        fresh = (tokens.input - cached - written) * rates.input + written * rates.cache_write
        return (share * (fresh + tokens.output * rates.output) + cached * rates.cached) / 1e6


def _billed_tier(judge: Judge, tokens: Tokens) -> str | None:
    # Vertex may serve a flex call at the standard price, so only its own word earns the discount.
    return tokens.tier or (None if judge.provider == "vertex" else judge.settings.tier)


def _table(document: object, today: date) -> tuple[date | None, dict[str, _Price]]:
    version = document.get("version", _VERSION) if isinstance(document, dict) else _VERSION
    if _number(version, "`version`") != _VERSION:
        raise ValueError(f"this release reads version {_VERSION}, not {version!r}; upgrade pytest-stevo")
    fields = _fields(document, "the file", required=("prices",), optional=("version", "as_of"))
    if not isinstance(fields["prices"], dict):
        raise ValueError("`prices` must map each PROVIDER:MODEL to its rates")
    prices = {}
    for written, entry in fields["prices"].items():
        provider, _, model = (part.strip() for part in str(written).partition(":"))
        name = f"{provider}:{model}"
        if not (provider and model) or name in prices:
            raise ValueError(f"{written!r} must be written once, as PROVIDER:MODEL")
        prices[name] = _price(entry, name, today)
    return _date(fields["as_of"], "as_of") if "as_of" in fields else None, prices


def _price(entry: object, name: str, today: date) -> _Price:
    fields, rates = _rates(entry, name, optional=("flex", "change", "long_prompt"))
    if "change" in fields:
        change, later = _rates(fields["change"], f"`change` of {name}", required=("from",))
        if _date(change["from"], f"`from` of {name}") <= today:
            rates = later
    long_prompt = None
    if "long_prompt" in fields:
        long, higher = _rates(fields["long_prompt"], f"`long_prompt` of {name}", required=("above",))
        long_prompt = (_number(long["above"], f"`above` of {name}"), higher)
    return _Price(rates, _number(fields.get("flex", 1), f"`flex` of {name}"), long_prompt)


def _rates(
    entry: object, where: str, *, required: tuple[str, ...] = (), optional: tuple[str, ...] = ()
) -> tuple[dict[str, Any], _Rates]:
    optional = ("cached", "cache_write", *optional)
    fields = _fields(entry, where, required=("input", "output", *required), optional=optional)
    rate = _number(fields["input"], f"`input` of {where}")
    defaults = {"output": None, "cached": rate, "cache_write": _CACHE_WRITE * rate}
    others = (_number(fields.get(key, default), f"`{key}` of {where}") for key, default in defaults.items())
    return fields, _Rates(rate, *others)


def _fields(
    value: object, where: str, *, required: tuple[str, ...], optional: tuple[str, ...]
) -> dict[str, Any]:
    if not isinstance(value, dict) or not all(key in value for key in required):
        raise ValueError(f"{where} must be a mapping with {' and '.join(f'`{key}`' for key in required)}")
    for key in value:
        if key not in required + optional:
            raise ValueError(f"{where} has the unknown key {key!r}; use {', '.join(required + optional)}")
    return value


def _number(value: object, where: str) -> float:
    # By way of text, because YAML reads 1e-3 and a quoted number as text, and `true` must not count as 1.
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError(f"{where} must be a plain number from 0 up, not {value!r}")
    return number


def _date(value: object, where: str) -> date:
    try:
        return date.fromisoformat(str(value).strip())
    except ValueError:
        raise ValueError(f"{where} must be a date such as 2027-01-31, not {value!r}") from None
