"""The servers of an `openai:` judge. The engine chooses which one takes each call."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from stevo_plugin.errors import SetupError
from stevo_plugin.judges.context_check import ContextCheck
from stevo_plugin.judges.service import is_web_address
from stevo_plugin.judges.sight_check import SightCheck


@dataclass
class Server:
    """One address, and what calls have shown about it."""

    url: str | None
    """None for the one in the environment."""
    context_check: ContextCheck
    sight_check: SightCheck
    refused: set[str] = field(default_factory=set)
    """The parameters that it does not take, or that make it fail."""
    context_limits_replies: bool = False
    is_ollama: bool = False
    names_weights: bool = False


def checked_addresses(urls: Sequence[str]) -> list[str]:
    if isinstance(urls, str):
        raise SetupError("A judge's servers must be a list of addresses, not one text.")
    for url in urls:
        if not is_web_address(url) or "," in url:
            raise SetupError(
                "Each --stevo-server must be one full address, such as http://gpu1:8000/v1. "
                "Repeat the option for several."
            )
    return list(dict.fromkeys(url.rstrip("/") for url in urls))
