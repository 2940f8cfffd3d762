"""What a judge's frames have really been billed as, where that depends on the model."""

from collections import Counter

from stevo_plugin.digests import json_sha256
from stevo_plugin.judges.interface import Judge, Reply, Request, Video
from stevo_plugin.voting.ensemble import identity
from stevo_plugin.voting.store import CacheDir

BYTES_A_TOKEN = 4


class MediaBills:
    """Scales a judge's own estimate of a video's tokens by its bills, of this run and of earlier ones."""

    def __init__(self, records: CacheDir) -> None:
        self._records = records
        self._stored: dict[Judge, float] = {}
        self._billed: Counter[Judge] = Counter()
        self._estimated: Counter[Judge] = Counter()

    def tokens(self, judge: Judge, request: Request) -> int | None:
        estimate = judge.media_tokens(request.media)
        if estimate is None or not judge.media_tokens_vary:
            return estimate
        return round(estimate * self._scale(judge))

    def observe(self, judge: Judge, request: Request, reply: Reply) -> None:
        """For a reply that is not in doubt."""
        if not judge.media_tokens_vary or not isinstance(request.media, Video):
            return
        if reply.tokens is None or reply.tokens.extra_calls:
            return
        self._billed[judge] += max(reply.tokens.input - len(request.prompt) // BYTES_A_TOKEN, 0)
        self._estimated[judge] += judge.media_tokens(request.media) or 0

    def save(self) -> None:
        for judge in self._estimated:
            self._records.write(json_sha256(identity(judge)), {"scale": self._scale(judge)})

    def _scale(self, judge: Judge) -> float:
        if self._estimated[judge]:
            return self._billed[judge] / self._estimated[judge]
        if judge not in self._stored:
            scale = (self._records.read(json_sha256(identity(judge))) or {}).get("scale")
            self._stored[judge] = scale if isinstance(scale, float) else 1.0
        return self._stored[judge]
