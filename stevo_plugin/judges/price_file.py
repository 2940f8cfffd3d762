"""The format of a prices file. Rates are in US dollars per million tokens."""

from datetime import date
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator
from pydantic_core import ErrorDetails

_VERSION = 1


def _as_text(value: object) -> str:
    """So that `true` is not taken for 1, nor a number for a date."""
    return str(value).strip()


Amount = Annotated[float, BeforeValidator(_as_text), Field(ge=0, allow_inf_nan=False)]
OptionalAmount = Annotated[Amount | None, BeforeValidator(_as_text)]
"""It may be left out. Left empty, it is a mistake."""
Day = Annotated[date, BeforeValidator(lambda value: date.fromisoformat(_as_text(value)))]


class Rates(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    input: Amount
    output: Amount
    cached: OptionalAmount = None
    cache_write: OptionalAmount = None


class RateChange(Rates):
    start: Day = Field(alias="from")


class LongPromptRates(Rates):
    above: Amount


class Price(Rates):
    flex: Amount = 1
    """The share of the input and output rates that the flex tier costs."""
    discount_cached: bool = False
    """Whether the flex and batch tiers take their share off the cached rate too."""
    change: RateChange | None = None
    long_prompt: LongPromptRates | None = None


class PriceFile(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    version: Amount = _VERSION
    as_of: Day | None = None
    prices: dict[str, Price]

    @field_validator("version")
    @classmethod
    def _is_readable(cls, version: float) -> float:
        if version != _VERSION:
            raise ValueError(f"this release reads version {_VERSION}, not {version:g}; upgrade pytest-stevo")
        return version

    @field_validator("prices", mode="before")
    @classmethod
    def _by_judge_name(cls, prices: object) -> dict[str, Any]:
        if not isinstance(prices, dict):
            raise ValueError("`prices` must map each PROVIDER:MODEL to its rates")
        by_name = {}
        for written, entry in prices.items():
            provider, _, model = (part.strip() for part in str(written).partition(":"))
            name = f"{provider}:{model}"
            if not (provider and model) or name in by_name:
                raise ValueError(f"{written!r} must be written once, as PROVIDER:MODEL")
            by_name[name] = entry
        return by_name


_SECTIONS: dict[int | str, type[Rates]] = {"change": RateChange, "long_prompt": LongPromptRates}


def first_fault(error: ValidationError) -> str:
    """In the file's own terms."""
    fault = error.errors()[0]
    path = fault["loc"]
    if fault["type"] == "model_type":
        return f"{_place(path)} must be a mapping with {_keys(path, required_only=True)}"
    if fault["type"] == "missing":
        return f"{_place(path[:-1])} lacks `{path[-1]}`; it must have {_keys(path[:-1], required_only=True)}"
    if fault["type"] in ("extra_forbidden", "invalid_key"):
        return f"{_place(path[:-1])} has the unknown key {path[-1]!r}; use {_keys(path[:-1])}"
    return _bad_value(fault)


def _bad_value(fault: ErrorDetails) -> str:
    path = fault["loc"]
    if path[-1] in ("as_of", "from"):
        return f"{_place(path)} must be a date such as 2027-01-31, not {fault['input']!r}"
    if path[-1] == "discount_cached":
        return f"{_place(path)} must be true or false, not {fault['input']!r}"
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    return f"{_place(path)} must be a plain number from 0 up, not {fault['input']!r}"


def _place(path: tuple[int | str, ...]) -> str:
    """For example "`from` of `change` of openai:m"."""
    match path:
        case ():
            return "the file"
        case ("prices", judge, *keys):
            return " of ".join([*(f"`{key}`" for key in reversed(keys)), str(judge)])
    return f"`{path[-1]}`"


def _keys(path: tuple[int | str, ...], *, required_only: bool = False) -> str:
    """Those of the mapping at `path`."""
    model = _SECTIONS.get(path[-1], Price) if path else PriceFile
    keys = [
        f"`{field.alias or name}`"
        for name, field in model.model_fields.items()
        if field.is_required() or not required_only
    ]
    return " and ".join(keys) if required_only else ", ".join(keys)
