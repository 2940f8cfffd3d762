"""Who answers the questions: one small interface, and `make_judge` to get a provider's judge by name."""

from stevo_plugin.judges.interface import (
    Abstention,
    DailyQuota,
    FatalError,
    Image,
    Judge,
    JudgeError,
    JudgeSettings,
    RateLimited,
    Reply,
    Request,
    Tokens,
    TransientError,
    UnusableReply,
    Video,
)
from stevo_plugin.judges.registry import DEFAULT_JUDGE, make_judge

__all__ = [
    "DEFAULT_JUDGE",
    "Abstention",
    "DailyQuota",
    "FatalError",
    "Image",
    "Judge",
    "JudgeError",
    "JudgeSettings",
    "RateLimited",
    "Reply",
    "Request",
    "Tokens",
    "TransientError",
    "UnusableReply",
    "Video",
    "make_judge",
]
