"""What judging would cost, given the votes already in the store. Nothing here makes a call."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from stevo_plugin.errors import VideoError
from stevo_plugin.judges.interface import Video
from stevo_plugin.judges.prices import Prices
from stevo_plugin.voting.ballot import ASSUMED_OUTPUT_TOKENS, Ballot
from stevo_plugin.voting.deliberation import Chamber, Deliberation
from stevo_plugin.voting.judgement import Matter
from stevo_plugin.voting.media import Media
from stevo_plugin.voting.usage import Usage, dollars


@dataclass(frozen=True)
class Estimate:
    fewest: Usage
    """If the first votes on every question agree."""
    most: Usage
    """If every planned vote is needed."""
    bad_videos: int
    prices_as_of: str

    def lines(self) -> list[str]:
        fewest, most = self.fewest, self.most
        calls = f"{fewest.calls:,}" + (f" to {most.calls:,}" if most.calls > fewest.calls else "")
        if fewest.cost_usd is None or most.cost_usd is None:
            cost = "cost unknown (give the judge's price with --stevo-prices)"
        else:
            cost = dollars(fewest.cost_usd) + (
                f" to {dollars(most.cost_usd)}" if most.cost_usd > fewest.cost_usd else ""
            )
        lines = [f"Estimate: {calls} calls, {cost}."]
        if most.cost_usd:
            lines.append(
                f"It uses prices of {self.prices_as_of} and assumes {ASSUMED_OUTPUT_TOKENS:,} output "
                "and thinking tokens a call; long thinking costs more."
            )
        if self.bad_videos:
            lines.append(f"Left out: {self.bad_videos} absent or damaged videos, which `stevo check` lists.")
        return lines


def check_videos(paths: Iterable[Path], media: Media) -> dict[Path, Video | VideoError]:
    def check(path: Path) -> Video | VideoError:
        try:
            return media.video(path)
        except VideoError as error:
            return error

    distinct = list(dict.fromkeys(paths))
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        return dict(zip(distinct, pool.map(check, distinct), strict=True))


def estimate(matters: Sequence[Matter], chamber: Chamber, prices: Prices) -> Estimate:
    videos = check_videos((matter.case.video for matter in matters if matter.case.video), chamber.media)
    possible: dict[str, Usage] = {}
    certain: dict[str, Usage] = {}
    for matter in matters:
        if matter.case.video and isinstance(video := videos[matter.case.video], Video):
            for ballot, sure in Deliberation(matter, video, chamber).outlook():
                possible[ballot.key] = _usage(ballot, prices)
                if sure:
                    certain[ballot.key] = possible[ballot.key]
    bad_videos = sum(isinstance(video, VideoError) for video in videos.values())
    return Estimate(sum(certain.values(), Usage()), sum(possible.values(), Usage()), bad_videos, prices.as_of)


def _usage(ballot: Ballot, prices: Prices) -> Usage:
    tokens = ballot.likely_tokens()
    cost = prices.cost(ballot.judge, tokens)
    return Usage(calls=1, input_tokens=tokens.input, output_tokens=tokens.output, cost_usd=cost)
