"""What judging would cost, and how long it would take, given the votes in the store. No call is made."""

import bisect
import itertools
import math
import os
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import VideoError
from stevo_plugin.judges.interface import Judge, Tokens, Video
from stevo_plugin.judges.prices import Prices
from stevo_plugin.text import counted
from stevo_plugin.voting.deliberation import Ballot, Deliberation, EvalItem, VotingContext
from stevo_plugin.voting.ensemble import identity
from stevo_plugin.voting.media_bills import MediaBills
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.voting.store import VoteStore
from stevo_plugin.voting.usage import Usage, dollars

_ASSUMED_OUTPUT_TOKENS = 1000
_ASSUMED_MEDIA_TOKENS = 3000
VOTES_TO_MEASURE = 4
_BATCH_MARGIN = 1.5


class TokenForecast:
    """How many tokens a call will be billed for. The stored votes show how long a judge thinks."""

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
            input=len(request.prompt) // 4 + (_ASSUMED_MEDIA_TOKENS if media is None else media),
            output=min(round(tokens / votes) if votes else _ASSUMED_OUTPUT_TOKENS, judge.max_output_tokens),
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
            self._stored[judge] = (
                (votes, tokens) if isinstance(votes, int) and isinstance(tokens, int) else (0, 0)
            )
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


@dataclass(frozen=True)
class Estimate:
    fewest: Usage
    """If the first votes on every question agree."""
    most: Usage
    """If every planned vote is needed."""
    notes: tuple[str, ...]

    def lines(self) -> list[str]:
        fewest, most = self.fewest, self.most
        if fewest.cost_usd is None or most.cost_usd is None:
            cost = "cost unknown (give the judge's price with --stevo-prices)"
        else:
            cost = _span(dollars(fewest.cost_usd), dollars(most.cost_usd))
        return [f"Estimate: {_span(f'{fewest.calls:,}', f'{most.calls:,}')} calls, {cost}.", *self.notes]


def _span(least: object, most: object) -> str:
    return str(least) if least == most else f"{least} to {most}"


def days_needed(fewest: int, most: int, daily_calls: int) -> str:
    least, longest = (max(1, math.ceil(calls / daily_calls)) for calls in (fewest, most))
    return counted(longest, "day") if least == longest else f"{least} to {longest} days"


def check_videos(paths: Iterable[Path], media: MediaCache) -> dict[Path, Video | VideoError]:
    def check(path: Path) -> Video | VideoError:
        try:
            return media.video(path)
        except VideoError as error:
            return error

    distinct = list(dict.fromkeys(paths))
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        return dict(zip(distinct, pool.map(check, distinct), strict=True))


def estimate(items: Sequence[EvalItem], context: VotingContext, prices: Prices) -> Estimate:
    videos = check_videos((item.case.video for item in items if item.case.video), context.media)
    possible: dict[str, Ballot] = {}
    certain: dict[str, Ballot] = {}
    bought: set[str] = set()
    for item in items:
        if item.case.video and isinstance(video := videos[item.case.video], Video):
            try:
                deliberation = Deliberation(item, video, context)
            except VideoError as error:
                videos[item.case.video] = error
                continue
            for ballot, sure in deliberation.outlook():
                if ballot.key in context.in_jobs:
                    bought.add(ballot.key)
                    continue
                possible[ballot.key] = ballot
                if sure:
                    certain[ballot.key] = ballot
    forecast = TokenForecast(context.store)
    usages = {key: _usage(ballot, forecast, prices) for key, ballot in possible.items()}
    fewest, most = (sum((usages[key] for key in keys), Usage()) for keys in (certain, possible))
    surely, possibly = (Counter(ballot.judge for ballot in each.values()) for each in (certain, possible))
    notes = [_basis(judge, forecast, prices) for judge in possibly if most.cost_usd and not judge.screening]
    notes += filter(None, (judge.sampling_note() for judge in possibly))
    notes += filter(None, (quota_note(judge, surely[judge], calls) for judge, calls in possibly.items()))
    shown = [ballot.request.media for ballot in possible.values()]
    if resampled := {media.sha256 for media in shown if isinstance(media, Video) and media.sampling}:
        notes.append(
            f"The judge's usual frames would miss the hiding in {counted(len(resampled), 'video')}, "
            "so it is shown others there."
        )
    if bought:
        notes.append(f"Left out: {counted(len(bought), 'call')} in batch jobs that are already sent.")
    if bad := sum(isinstance(video, VideoError) for video in videos.values()):
        notes.append(f"Left out: {bad} absent or damaged videos, which `stevo check` lists.")
    return Estimate(fewest, most, tuple(dict.fromkeys(notes)))


def quota_note(judge: Judge, fewest: int, most: int) -> str | None:
    daily = judge.daily_calls
    if daily is None or most <= daily or judge.settings.tier == "batch":
        return None
    return (
        f"Time: a first-tier key is reported to allow {daily:,} calls a day to {judge.name}, so on one this "
        f"takes {days_needed(fewest, most, daily)}. --stevo-tier=batch has a quota of its own, at half the "
        "price."
    )


def _basis(judge: Judge, forecast: TokenForecast, prices: Prices) -> str:
    votes, tokens = forecast.measured(judge)
    if votes:
        return (
            f"It uses prices of {prices.as_of} and {round(tokens / votes):,} output and thinking tokens "
            f"a call, the mean of {counted(votes, 'stored vote')} of {judge.name}."
        )
    return (
        f"It uses prices of {prices.as_of} and assumes {_ASSUMED_OUTPUT_TOKENS:,} output and thinking tokens "
        "a call; long thinking costs more."
    )


def _usage(ballot: Ballot, forecast: TokenForecast, prices: Prices) -> Usage:
    tokens = forecast.likely(ballot)
    cost = prices.cost(ballot.judge, tokens)
    return Usage(calls=1, input_tokens=tokens.input, output_tokens=tokens.output, cost_usd=cost)
