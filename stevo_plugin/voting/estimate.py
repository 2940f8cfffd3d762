"""What judging would cost, and how long it would take, given the votes in the store. No call is made."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from stevo_plugin.errors import VideoError
from stevo_plugin.judges.interface import Judge, Video
from stevo_plugin.judges.prices import Prices
from stevo_plugin.text import counted
from stevo_plugin.voting.deliberation import Ballot, Deliberation, EvalItem, VotingContext
from stevo_plugin.voting.forecast import ASSUMED_OUTPUT_TOKENS, TokenForecast
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.voting.usage import Usage, dollars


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
        f"It uses prices of {prices.as_of} and assumes {ASSUMED_OUTPUT_TOKENS:,} output and thinking tokens "
        "a call; long thinking costs more."
    )


def _usage(ballot: Ballot, forecast: TokenForecast, prices: Prices) -> Usage:
    tokens = forecast.likely(ballot)
    cost = prices.cost(ballot.judge, tokens)
    return Usage(calls=1, input_tokens=tokens.input, output_tokens=tokens.output, cost_usd=cost)
