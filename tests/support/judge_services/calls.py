"""What a test sees of a model call, and how it says what to answer."""

import json
from dataclasses import dataclass, field

KEY = "stand-in-key-0123456789"
BAD_WHEN_TRUE = ("artifact", "physical_inaccuracy")


@dataclass
class Call:
    provider: str
    model: str
    prompt: str
    schema: dict | None
    media_sha256: str
    """Of the video or the image; for a judge that is sent frames, of the frames one after another."""
    media_tokens: int
    body: dict
    """The request, with the length of each piece of inline media in its place."""
    time: float = 0.0
    """When it arrived, by `time.monotonic`."""
    repeat: int = 0
    """How many identical calls had been answered with a bool or a text when this one's turn came."""
    path: str = ""
    headers: dict = field(default_factory=dict, repr=False)
    pictures: list = field(default_factory=list, repr=False)
    """The JPEG of each frame, if it was sent frames. They are kept only until the call is answered."""

    @property
    def question(self):
        properties = (self.schema or {}).get("properties")
        return list(properties)[-1] if properties else None

    @property
    def text_tokens(self):
        return len(self.prompt) // 4 + 1


@dataclass(frozen=True)
class Fault:
    """A way for a call to go wrong, which each service words as it would. The ready-made ones are below."""

    kind: str
    retry_delay: float | None = None
    status: int = 200
    body: object = None

    @classmethod
    def rate_limit(cls, retry_delay=0):
        return cls("rate_limit", retry_delay)

    @classmethod
    def raw(cls, status, body):
        """Exactly this response: JSON, or a web page if `body` is text."""
        return cls("raw", status=status, body=body)


Fault.server_error = Fault("server_error")
Fault.overloaded = Fault("overloaded")
Fault.timeout_408 = Fault("timeout_408")
Fault.drop = Fault("drop")
Fault.hang = Fault("hang")
Fault.trickle = Fault("trickle")
Fault.daily_quota = Fault("daily_quota")
Fault.no_credit = Fault("no_credit")
Fault.bad_key = Fault("bad_key")
Fault.retired_model = Fault("retired_model")
Fault.web_page = Fault.raw(200, "<html><body>Sign in to this network</body></html>")
# These come with status 200. The last two hold the good verdict.
Fault.blocked = Fault("blocked")
Fault.max_tokens = Fault("max_tokens")
Fault.empty = Fault("empty")
Fault.video_not_billed = Fault("video_not_billed")
Fault.no_usage = Fault("no_usage")


class Rejected(Exception):
    """A request that the real service would refuse."""

    def __init__(self, message, status=400, code=None):
        super().__init__(message)
        self.status = status
        self.code = code


def require(condition, message, status=400, code=None):
    if not condition:
        raise Rejected(message, status, code)


def good_verdict(call):
    return call.question not in BAD_WHEN_TRUE


def reply_text(call, verdict):
    """Plausible evidence under the call's schema, and the verdict if the last property is a boolean."""
    if call.question is None:
        return json.dumps({"verdict": verdict})
    reply = _example(call.schema, "reply")
    if isinstance(reply[call.question], bool):
        reply[call.question] = verdict
    return json.dumps(reply)


def _example(schema, name):
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] == "object":
        return {key: _example(value, key) for key, value in schema.get("properties", {}).items()}
    sentence = f"The stand-in's account of {name.replace('_', ' ')}."
    return {"string": sentence, "boolean": False, "array": [], "integer": 0, "number": 0.0}[schema["type"]]


def schemas_within(schema):
    yield schema
    for child in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        yield from schemas_within(child)
