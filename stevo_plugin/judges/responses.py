"""What a service's response means, where all services agree: its JSON, and the error for a failed call."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from stevo_plugin.judges.interface import (
    LONGEST_SUGGESTED_WAIT,
    FatalError,
    JudgeError,
    RateLimited,
    Tokens,
    TransientError,
    UnusableReply,
)
from stevo_plugin.text import one_line

# Our advice comes first, and takes under 700 characters. The rest is for the service's words.
_LONGEST_MESSAGE = 1000
_SMALLEST_REPLY_LIMIT = 256
# These share a status and a code with transient faults, so only the words tell them apart.
_NO_CREDIT = re.compile(
    r"spend(ing)? (cap|limit)|credits? (are|is) depleted|credit balance|api usage limits|"
    r"insufficient (credit|balance|funds)|budget has been exceeded",
    re.IGNORECASE,
)
_SPENDING_RATE = re.compile(r"spend-based|spend(ing)? rate|per (\d+ )?min", re.IGNORECASE)
# Gemini limits what a key spends in any ten minutes.
_SPENDING_WINDOW = 660.0
_PER_DAY = re.compile(r"per[ _-]?day", re.IGNORECASE)
_WRONG_PATH = re.compile(r"(unexpected|unknown|invalid) (endpoint|route|path|url)|not found", re.IGNORECASE)


class Resend(TransientError):
    """A parameter was refused, or spoilt the reply, and the judge has changed it. The call is sent again."""


def parse(text: str | bytes) -> dict[str, Any] | None:
    """The JSON object in `text`; None if it holds anything else."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def at(value: object, *path: str | int) -> object:
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def text_at(value: object, *path: str | int) -> str:
    found = at(value, *path)
    return found if isinstance(found, str) else ""


def count_at(value: object, *path: str | int) -> int:
    found = at(value, *path)
    return found if type(found) is int and found > 0 else 0


def list_at(value: object, *path: str | int) -> list[object]:
    found = at(value, *path)
    return found if isinstance(found, list) else []


def numbers_in(said: str) -> list[int]:
    return [int(number.replace(",", "")) for number in re.findall(r"\b\d{1,9}(?:,\d{3}){0,2}\b", said)]


def named_reply_limit(said: str, asked: int) -> int | None:
    """The limit that a refusal of `asked` output tokens names: its largest number below that."""
    lower = [number for number in numbers_in(said) if _SMALLEST_REPLY_LIMIT <= number < asked]
    if not lower:
        return None
    return max(lower) - 1 if "exclusive" in said else max(lower)


def names_daily_limit(said: str) -> bool:
    return bool(_PER_DAY.search(said))


def status_failure(
    judge: str, status: int, said: str, route: str, retry_after: float | None = None
) -> JudgeError:
    """The meaning of an error's HTTP status, which may be 200. `said` is the service's own message.

    `route` names what lies on the way to the model.
    """
    quoted = quote(status, said)
    if status == 402 or (status < 500 and says_no_credit(said)):
        return no_credit(judge, quoted)
    if status == 407 or (status < 300 and _WRONG_PATH.search(said)):
        return FatalError(f"The call did not reach {judge}. {route} {quoted}")
    if status < 300 or status in (502, 504):
        return TransientError(f"{judge} failed for now. {route} {quoted}", retry_after=retry_after)
    if status == 403:
        return FatalError(f"{judge} denied access. Check the account's permissions and billing. {quoted}")
    if status in (404, 405, 410) or status < 400:
        return FatalError(
            f"{judge} was not found: the model is retired or misspelt, or the base URL is wrong. "
            f"{route} Or name a current model with --stevo-judge. {quoted}"
        )
    if status == 413:
        return JudgeError(
            f"The request is too large for {judge}. Lower --stevo-fps or --stevo-resolution. {quoted}"
        )
    if status == 429:
        limited = RateLimited(f"{judge} is rate limited. {quoted}", retry_after=retry_after)
        limited.may_last = _SPENDING_WINDOW if "spend" in said.lower() else 0.0
        return limited
    if status in (408, 409, 499) or status >= 500:
        return TransientError(f"{judge} failed for now. {quoted}", retry_after=retry_after)
    return JudgeError(f"{judge} rejected the request. {quoted}")


def quote(status: int, said: str) -> str:
    return f"(HTTP {status}: {said})" if said else f"(HTTP {status})"


def shortened(message: str) -> str:
    """One line with all of our advice and a bounded quote. Redact keys first: this may cut one."""
    return one_line(message, _LONGEST_MESSAGE)


def bad_key(judge: str, key_variable: str) -> FatalError:
    # The service's own message is left out, because it can repeat a part of the key.
    return FatalError(f"{judge} did not accept the API key. Set {key_variable} to a valid key.")


def says_no_credit(said: str) -> bool:
    """A limit on the rate of spending is not that, since it passes."""
    return bool(_NO_CREDIT.search(said)) and not _SPENDING_RATE.search(said)


def no_credit(judge: str, quoted: str) -> FatalError:
    return FatalError(
        f"The credit or the spending cap for {judge} is used up. "
        f"Add credit or raise the cap in the account's billing settings. {quoted}"
    )


def bad_setting(judge: str, quoted: str) -> FatalError:
    return FatalError(
        f"{judge} does not take a setting that every call has. Check --stevo-thinking, --stevo-resolution, "
        f"--stevo-reply-limit and --stevo-tier, and that the model takes images and a JSON schema. {quoted}"
    )


def blocked(judge: str, reason: str, tokens: Tokens | None) -> JudgeError:
    return JudgeError(f"{judge} blocked the request ({reason}). Another judge may take it.", tokens=tokens)


def cut_short(judge: str, tokens: Tokens | None, advice: str = "") -> UnusableReply:
    used = f" ({tokens.output:,})" if tokens and tokens.output else ""
    return UnusableReply(
        f"{judge} ran out of output tokens{used} before its verdict. If it thinks at length, lower "
        f"--stevo-thinking or raise --stevo-reply-limit; if it repeats itself, use a larger model.{advice}",
        tokens=tokens,
    )


def no_answer(judge: str, reason: str | None, tokens: Tokens | None) -> UnusableReply:
    return UnusableReply(
        f"{judge} gave no complete answer (finish reason: {reason or 'none'}).", tokens=tokens
    )


def not_the_api(judge: str, route: str) -> TransientError:
    return TransientError(f"{judge} answered with something other than JSON, such as a web page. {route}")


def timed_out(judge: str, seconds: float) -> TransientError:
    return TransientError(
        f"{judge} did not answer in time ({seconds:g} s). If it is only slow, raise --stevo-timeout.",
        maybe_billed=True,
    )


def network_failure(error: BaseException, judge: str, route: str, timeout: float) -> JudgeError | None:
    """The meaning of a failure below HTTP, which an SDK may have wrapped; None for any other error."""
    import httpx2

    cause = error if isinstance(error, httpx2.RequestError) else error.__cause__
    if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        return TransientError(f"{judge} could not be reached ({str(cause) or type(cause).__name__}). {route}")
    if isinstance(cause, httpx2.TimeoutException):
        return timed_out(judge, timeout)
    if isinstance(cause, httpx2.RequestError):
        return TransientError(
            f"The connection to {judge} broke ({type(cause).__name__}). {route}", maybe_billed=True
        )
    return None


def wait_seconds(text: str | None) -> float | None:
    """A wait that a service asks for, such as `47` or `1.5s`, within reason."""
    try:
        seconds = float((text or "").removesuffix("s"))
    except ValueError:
        return None
    return None if math.isnan(seconds) or seconds < 0 else min(seconds, LONGEST_SUGGESTED_WAIT)


def retry_after(headers: Mapping[str, str]) -> float | None:
    return wait_seconds(headers.get("retry-after"))
