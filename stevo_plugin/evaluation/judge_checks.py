"""Refuses judges that cannot do what the options ask, before any call."""

from collections.abc import Mapping, Sequence

from stevo_plugin.errors import SetupError
from stevo_plugin.judges.interface import Judge, Tokens
from stevo_plugin.judges.prices import Prices
from stevo_plugin.voting.ensemble import Ensemble


def judges_of(ensembles: Mapping[str, Ensemble]) -> list[Judge]:
    """Each object once."""
    return list({id(judge): judge for each in ensembles.values() for judge in each.judges}.values())


def require_prices(judges: Sequence[Judge], prices: Prices) -> None:
    for judge in judges:
        if prices.cost(judge, Tokens(input=1)) is None:
            raise SetupError(
                f"--stevo-budget cannot be kept, because the price of {judge.name} is not known. "
                "Give it with --stevo-prices=FILE."
            )


def check_servers_are_used(judges: Sequence[Judge], servers: Sequence[str]) -> None:
    paid = [judge for judge in judges if not judge.screening]
    if servers and paid and not any(judge.provider == "openai" and judge.settings.servers for judge in paid):
        raise SetupError(
            f"--stevo-server does not reach {paid[0].name}. Name the model that the servers hold with "
            "--stevo-judge=openai:MODEL, or make that judge with JudgeSettings(servers=...)."
        )


def require_setup(judges: Sequence[Judge]) -> None:
    """Such as a key."""
    for judge in judges:
        if missing := judge.missing_setup():
            raise SetupError(missing)
