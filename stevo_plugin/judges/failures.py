"""What a failed call means, where all services agree."""

import math
import re
from collections.abc import Iterable, Mapping

from stevo_plugin.judges.interface import (
    FatalError,
    JudgeError,
    RateLimited,
    Tokens,
    TransientError,
    UnusableReply,
)

# One service has asked for a wait of 2**63 seconds.
_LONGEST_WAIT = 120.0
_LONGEST_MESSAGE = 700
_SHORTEST_KEY = 8


def status_failure(judge: str, status: int, said: str, retry_after: float | None = None) -> JudgeError:
    """The meaning of an HTTP status. `said` is the service's own message."""
    quoted = quote(status, said)
    if status == 402:
        return no_credit(judge, quoted)
    if status == 403:
        return FatalError(f"{judge} denied access. Check the account's permissions and billing. {quoted}")
    if status in (404, 405, 410) or 300 <= status < 400:
        return FatalError(
            f"{judge} was not found: the model is retired or misspelt, or the base URL is wrong. "
            f"Correct it, or name a current model with --stevo-judge. {quoted}"
        )
    if status == 413:
        return too_large(judge, quoted)
    if status == 429:
        return RateLimited(f"{judge} is rate limited. {quoted}", retry_after=retry_after)
    if status in (408, 409, 499) or status >= 500:
        return TransientError(f"{judge} failed for now. {quoted}", retry_after=retry_after)
    return JudgeError(f"{judge} rejected the request. {quoted}")


def quote(status: int, said: str) -> str:
    return f"(HTTP {status}: {said})" if said else f"(HTTP {status})"


def bad_key(judge: str, key_variable: str) -> FatalError:
    # The service's own message is left out, because it can repeat a part of the key.
    return FatalError(f"{judge} did not accept the API key. Set {key_variable} to a valid key.")


def no_credit(judge: str, quoted: str) -> FatalError:
    return FatalError(f"The credit for {judge} is spent. Add credit or raise the spending limit. {quoted}")


def too_large(judge: str, quoted: str) -> JudgeError:
    return JudgeError(
        f"The request is too large for {judge}. Lower --stevo-fps or --stevo-resolution. {quoted}"
    )


def bad_setting(judge: str, quoted: str) -> FatalError:
    return FatalError(
        f"{judge} does not take a setting that every call has. Check --stevo-thinking, --stevo-resolution "
        f"and --stevo-tier, and that the model takes images and a JSON schema. {quoted}"
    )


def blocked(judge: str, reason: str, tokens: Tokens | None) -> JudgeError:
    return JudgeError(f"{judge} blocked the request ({reason}). Another judge may take it.", tokens=tokens)


def cut_short(judge: str, tokens: Tokens | None) -> UnusableReply:
    return UnusableReply(
        f"{judge} ran out of output tokens before its verdict. If it thinks at length, lower "
        "--stevo-thinking; if it repeats itself, use a larger model.",
        tokens=tokens,
    )


def no_answer(judge: str, reason: str | None, tokens: Tokens | None) -> UnusableReply:
    return UnusableReply(
        f"{judge} gave no complete answer (finish reason: {reason or 'none'}).", tokens=tokens
    )


def not_the_api(judge: str, url_variable: str) -> TransientError:
    return TransientError(
        f"{judge} answered with something other than JSON, such as a web page. "
        f"Check {url_variable} and any proxy."
    )


def network_failure(error: BaseException, judge: str, url_variable: str) -> JudgeError | None:
    """The meaning of a failure below HTTP, which an SDK may have wrapped; None for any other error."""
    import httpx2

    cause = error if isinstance(error, httpx2.RequestError) else error.__cause__
    if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        return TransientError(
            f"{judge} could not be reached ({str(cause) or type(cause).__name__}). "
            f"Check the network, any proxy, and {url_variable} if it is set."
        )
    if isinstance(cause, httpx2.TimeoutException):
        return TransientError(f"{judge} did not answer in time.", maybe_billed=True)
    if isinstance(cause, httpx2.RequestError):
        return TransientError(f"The connection to {judge} broke ({type(cause).__name__}).", maybe_billed=True)
    return None


def wait_seconds(text: str | None) -> float | None:
    """A wait that a service asks for, such as `47` or `1.5s`, within reason."""
    try:
        seconds = float((text or "").removesuffix("s"))
    except ValueError:
        return None
    return None if math.isnan(seconds) or seconds < 0 else min(seconds, _LONGEST_WAIT)


def retry_after(headers: Mapping[str, str]) -> float | None:
    return wait_seconds(headers.get("retry-after"))


def without_secrets(message: str, keys: Iterable[str]) -> str:
    """One printable line of bounded length, without the keys or any echo of the media."""
    for key in keys:
        # A local server's key is often a word such as "none", which messages need.
        if len(key) >= _SHORTEST_KEY:
            message = message.replace(key, "[key]")
    message = re.sub(r"[\w+/=-]{200,}", "[data]", message)
    line = " ".join("".join(each if each.isprintable() else " " for each in message).split())
    return line if len(line) <= _LONGEST_MESSAGE else line[:_LONGEST_MESSAGE] + "..."
