"""How many tokens a call will be billed for, and what a budget sets aside for it."""

import bisect
import itertools
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from stevo_plugin.digests import json_sha256
from stevo_plugin.judges.interface import Judge, Tokens
from stevo_plugin.judges.prices import Prices
from stevo_plugin.voting.deliberation import Ballot
from stevo_plugin.voting.ensemble import identity
from stevo_plugin.voting.media_bills import BYTES_A_TOKEN, MediaBills
from stevo_plugin.voting.store import VoteStore

ASSUMED_OUTPUT_TOKENS = 1000
_ASSUMED_MEDIA_TOKENS = 3000
VOTES_TO_MEASURE = 4
_BATCH_MARGIN = 1.5


class TokenForecast:
    """The stored votes show how long a judge thinks."""

    def __init__(self, store: VoteStore) -> None:
        self.media_bills = MediaBills(store.media_bills)
        self._sizes = store.reply_sizes
        self._stored: dict[Judge, tuple[int, int]] = {}
        self._votes: Counter[Judge] = Counter()
        self._tokens: Counter[Judge] = Counter()

    def likely(self, ballot: Ballot) -> Tokens:
        judge, request = ballot.judge, ballot.request
        media = self.media_bills.tokens(judge, request)
        votes, tokens = self.measured(judge)
        return Tokens(
            input=len(request.prompt) // BYTES_A_TOKEN + (_ASSUMED_MEDIA_TOKENS if media is None else media),
            output=min(round(tokens / votes) if votes else ASSUMED_OUTPUT_TOKENS, judge.max_output_tokens),
        )

    def most(self, ballot: Ballot) -> Tokens:
        return Tokens(input=2 * self.likely(ballot).input, output=ballot.judge.max_output_tokens)

    def set_aside(
        self,
        ballots: Sequence[Ballot],
        prices: Prices,
        room: float,
        billed: Sequence[tuple[int, int]],
        unusable: Collection[str],
    ) -> list[float]:
        """The dollars to keep for each request of a batch job, for as many of the ballots as fit in `room`.

        Many replies together stay near their mean. Until that is measured, each must fit at its worst, and so
        must those whose keys have had an `unusable` reply. `billed` is each earlier job's replies, usable or
        not, and their output tokens. The latest jobs count alone too, or a long history would hide a rise.
        """
        judge, recent_output = ballots[0].judge, _highest_recent_mean(billed)

        def likely_cost(ballot: Ballot) -> float:
            tokens = self.likely(ballot)
            return prices.cost(judge, replace(tokens, output=max(tokens.output, recent_output))) or 0.0

        measured_votes, _ = self.measured(judge)
        is_measured = measured_votes >= VOTES_TO_MEASURE
        costs = []
        for ballot in ballots:
            cost = prices.cost(judge, self.most(ballot)) or 0.0
            if is_measured and ballot.key not in unusable:
                cost = min(cost, _BATCH_MARGIN * likely_cost(ballot))
            costs.append(cost)
        first = ballots[0]
        if not is_measured and first.key not in unusable and likely_cost(first) <= room < costs[0]:
            return [room]  # one request goes alone, to learn what is really billed
        return costs[: bisect.bisect_right(list(itertools.accumulate(costs)), room)]

    def measured(self, judge: Judge) -> tuple[int, int]:
        """The stored votes of this judge, at these settings, whose size is known, and their output tokens."""
        if judge not in self._stored:
            record = self._sizes.read(json_sha256(identity(judge))) or {}
            votes, tokens = record.get("votes"), record.get("output_tokens")
            if not (isinstance(votes, int) and isinstance(tokens, int)):
                votes, tokens = 0, 0
            self._stored[judge] = votes, tokens
        return self._stored[judge]

    def observe(self, judge: Judge, tokens: Tokens | None) -> None:
        if isinstance(tokens, Tokens) and isinstance(tokens.output, int) and tokens.output:
            self._votes[judge] += 1
            self._tokens[judge] += tokens.output

    def save(self) -> None:
        """Of two workers that save at once, one's sample is lost, which leaves the mean as good."""
        self.media_bills.save()
        for judge in self._votes:
            self._stored.pop(judge, None)
            votes, tokens = self.measured(judge)
            record = {"votes": votes + self._votes[judge], "output_tokens": tokens + self._tokens[judge]}
            self._sizes.write(json_sha256(identity(judge)), record)
        self._stored, self._votes, self._tokens = {}, Counter(), Counter()


def _highest_recent_mean(billed: Sequence[tuple[int, int]]) -> int:
    """The output tokens a reply in the last job, in the last two, and so on: whichever is highest."""
    replies, tokens, highest = 0, 0, 0
    for job_replies, job_tokens in reversed(billed):
        replies += job_replies
        tokens += job_tokens
        highest = max(highest, tokens // max(replies, VOTES_TO_MEASURE))
    return highest
