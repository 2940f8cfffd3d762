"""What tokens cost, from dated data that a user can override."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

from pydantic import ValidationError

from stevo_plugin.errors import SetupError
from stevo_plugin.judges.interface import Judge, Tokens
from stevo_plugin.judges.price_file import Price, PriceFile, Rates, first_fault
from stevo_plugin.user_files import read_yaml

_BUILT_IN = Path(__file__).with_name("prices.json")
# What Anthropic and OpenAI charge for a write to the cache, as a multiple of the input rate.
_CACHE_WRITE = 1.25
_BATCH_SHARE = 0.5


@dataclass(frozen=True)
class Prices:
    as_of: str
    _by_judge: Mapping[str, Price]
    _today: date

    @classmethod
    def load(cls, override: Path | None = None, *, today: date | None = None) -> "Prices":
        """The prices in force today. An entry of `override` replaces the built-in one for that judge."""
        today = today or datetime.now(UTC).date()
        built_in = PriceFile.model_validate_json(_BUILT_IN.read_bytes())
        if override is None:
            return cls(str(built_in.as_of), built_in.prices, today)
        try:
            own = PriceFile.model_validate(read_yaml(override))
        except ValidationError as error:
            raise SetupError(f"The prices in {override} cannot be used: {first_fault(error)}.") from None
        dated = f" of {own.as_of}" if own.as_of else ""
        return cls(f"{built_in.as_of}, with {override.name}{dated}", built_in.prices | own.prices, today)

    def cost(self, judge: Judge, tokens: Tokens) -> float | None:
        """In US dollars; None if the judge's price is unknown."""
        if judge.screening:
            return 0.0
        price = self._by_judge.get(judge.name)
        if price is None and judge.provider == "vertex":
            price = self._by_judge.get(f"gemini:{judge.model}")
        if price is None:
            return None
        rates = self._rates(price, tokens)
        cached_rate = rates.input if rates.cached is None else rates.cached
        write_rate = _CACHE_WRITE * rates.input if rates.cache_write is None else rates.cache_write

        cached = min(tokens.cached, tokens.input)
        written = min(tokens.cache_writes, tokens.input - cached)
        fresh = tokens.input - cached - written
        uncached_cost = fresh * rates.input + written * write_rate + tokens.output * rates.output
        share = _tier_share(judge, tokens, price)
        cached_share = share if price.discount_cached else 1.0
        return (share * uncached_cost + cached_share * cached * cached_rate) / 1e6

    def _rates(self, price: Price, tokens: Tokens) -> Rates:
        if price.long_prompt and tokens.input > price.long_prompt.above:
            return price.long_prompt
        if price.change and price.change.start <= self._today:
            return price.change
        return price


def _tier_share(judge: Judge, tokens: Tokens, price: Price) -> float:
    """The share of the standard price that the billed tier costs."""
    tier = tokens.tier
    # Vertex may serve a flex call at the standard price, so only its own word earns the discount.
    if tier is None and judge.provider != "vertex":
        tier = judge.settings.tier
    if tier == "flex":
        return price.flex
    if tier == "batch":
        return _BATCH_SHARE
    return 1.0
