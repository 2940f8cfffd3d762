"""What an error from OpenAI, or from a server that speaks its protocol, means for a call."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from stevo_plugin.judges import responses
from stevo_plugin.judges.frame_judge import LARGER_CONTEXT, Content, FrameJudge
from stevo_plugin.judges.interface import DailyQuota, JudgeError
from stevo_plugin.judges.openai_protocol import error_of, limit_in
from stevo_plugin.judges.openai_servers import Server
from stevo_plugin.judges.responses import at, count_at, text_at

if TYPE_CHECKING:
    import httpx2

# Parameters that a call can do without, and how servers name them when they refuse one.
_DISPENSABLE = {
    "max_completion_tokens": re.compile(r"max_completion_tokens"),
    "response_format": re.compile(r"response_format|json_schema"),
    "prompt_cache_breakpoint": re.compile(r"prompt_cache_breakpoint"),
}
_SETTINGS = re.compile(r"reasoning_effort|service_tier|does not support thinking")
_TOO_LONG = ("context_length_exceeded", "exceed_context_size_error")
_CONTEXT = re.compile(r"context (length|size|window|limit)|model[ _]len|`inputs` tokens", re.IGNORECASE)
_REPLY_LIMIT = re.compile(
    r"max_(completion_|new_|output_)?tokens|(output|completion) tokens|(in|for) the (completion|output)"
)
_OUT_OF_RANGE = re.compile(r"too large|at most|less than|range|exceed|maximum|[<>]", re.IGNORECASE)
_NO_CREDIT = ("insufficient_quota", "billing_hard_limit_reached", "billing_not_active")
BLOCKS = ("content_filter", "content_policy_violation")


@dataclass(frozen=True)
class FailedCall:
    """What a refusal shows about the server is noted on it, so that the next call can do without that."""

    judge: FrameJudge[Any]
    server: Server
    sent: dict[str, Any]
    content: Content
    at_openai: bool

    def error(self, response: "httpx2.Response", body: object) -> JudgeError:
        error, said = error_of(body)
        status = response.status_code
        # A gateway that has already sent its 200 puts the real status in the error.
        if response.is_success and 400 <= count_at(body, "error", "code") < 600:
            status = count_at(body, "error", "code")
        quoted = responses.quote(status, said)
        codes = {text_at(error, "code"), text_at(error, "type")}
        if status == 401 or "invalid_api_key" in codes:
            return responses.bad_key(self.judge.name, self.judge.key_variable)
        if codes.intersection(_NO_CREDIT):
            return responses.no_credit(self.judge.name, quoted)
        # A gateway's moderation answers 403, which says nothing about the account.
        if codes.intersection(BLOCKS) or (status == 403 and at(error, "metadata", "flagged_input")):
            return responses.blocked(self.judge.name, "content policy", None)
        # One request above the limit on tokens a minute is a 429 that no wait would lift.
        if status == 413 or (status == 429 and "Request too large" in said):
            return self.judge.too_large(quoted)
        if "model_not_found" in codes:
            return responses.status_failure(self.judge.name, 404, said, self.judge.route)
        # Limits by the minute and by the day share one code.
        if status == 429 and responses.names_daily_limit(said):
            return DailyQuota(
                f"The daily limit for {self.judge.name} is reached. Wait, or raise it. {quoted}"
            )
        # Local servers send some refusals as a 200 or a 500.
        if status != 429 and (
            refusal := self.judge.image_refusal(said, quoted, self.content)
            or self._too_long(error, said, quoted)
        ):
            return refusal
        if status in (400, 422) and (refusal := self._refused_parameter(error, said, quoted)):
            return refusal
        wait = responses.retry_after(response.headers)
        return responses.status_failure(self.judge.name, status, said, self.judge.route, wait)

    def _too_long(self, error: object, said: str, quoted: str) -> JudgeError | None:
        if not (_CONTEXT.search(said) or {text_at(error, "code"), text_at(error, "type")} & set(_TOO_LONG)):
            return None
        fix = "Use a model with a larger context" if self.at_openai else LARGER_CONTEXT
        if size := count_at(error, "n_ctx"):
            fix = f"Its context is {size:,} tokens. {fix}"
        if not (limit_in(self.sent) and _REPLY_LIMIT.search(said)):
            return self.judge.too_large(quoted, fix)
        if self.judge.settings.reply_limit:
            return self.judge.too_large(quoted, f"{fix}, lower --stevo-reply-limit")
        # Such a server may give only a lower bound for the prompt. With no limit, it allows what is left.
        self.server.context_limits_replies = True
        return responses.Resend(f"{self.judge.name} has no room for the reply limit. {quoted}")

    def _refused_parameter(self, error: object, said: str, quoted: str) -> JudgeError | None:
        """Most servers name the parameter at fault in their message alone."""
        blamed = text_at(error, "param") or said
        if _SETTINGS.search(blamed):
            return responses.bad_setting(self.judge.name, quoted)
        if (asked := limit_in(self.sent)) and _REPLY_LIMIT.search(blamed) and _OUT_OF_RANGE.search(said):
            return self.judge.lower_reply_limit(asked, said, quoted)
        parameters = {*self.sent, *(key for part in self.sent["messages"][0]["content"] for key in part)}
        for name, mention in _DISPENSABLE.items():
            if name in parameters and mention.search(blamed):
                self.server.refused.add(name)
                return responses.Resend(f"{self.judge.name} does not take {name}. {quoted}")
        return self.judge.too_large(quoted) if "too large" in said else None
