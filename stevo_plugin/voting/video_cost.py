"""What judging a video would cost, before there is one."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from stevo_plugin.benchmark.submission import Case
from stevo_plugin.criteria.criterion import Criterion, Question
from stevo_plugin.criteria.prompts import Rubrics
from stevo_plugin.judges.interface import Image, Judge, Request, Video
from stevo_plugin.judges.prices import Prices
from stevo_plugin.video.info import VideoInfo
from stevo_plugin.voting.deliberation import Ballot
from stevo_plugin.voting.ensemble import Ensemble, Tally
from stevo_plugin.voting.forecast import TokenForecast

BATCH_DAYS = 4
"""A trial job and three rounds, if each takes the day that the service allows itself."""
_CASE = Case(
    "", None, None, requested_occlusion="A board hides it.", requested_trigger="Push.", hiding="blocker"
)


@dataclass(frozen=True)
class Bill:
    """The plain fields hold if every planned vote is needed, and the others if the first votes agree."""

    calls: int
    cost_usd: float | None
    """None if a judge's price is unknown."""
    days: int | None
    """None if no daily limit is known."""
    fewest_calls: int
    least_cost_usd: float | None


@dataclass(frozen=True)
class _Calls:
    judge: Judge
    fewest: int
    most: int
    price: float | None
    """Of one."""


class VideoCost:
    """For a task that asks every question. Answers by rule make some cheaper."""

    def __init__(
        self,
        ensembles: Mapping[Criterion, Ensemble],
        video: VideoInfo,
        rubrics: Rubrics,
        forecast: TokenForecast,
        prices: Prices,
        *,
        all_votes: bool = False,
        daily_calls: int | None = None,
    ) -> None:
        """`daily_calls` is the user's own quota, in place of each judge's usual one."""
        self._rubrics, self._forecast, self._prices = rubrics, forecast, prices
        self._video = Video(path=Path(), sha256="", info=video)
        self._all_votes, self._daily_calls = all_votes, daily_calls
        self._of_video: list[_Calls] = []
        self._of_scene: list[_Calls] = []
        for criterion, ensemble in ensembles.items():
            for question in criterion.questions:
                self._of_video += self._votes(criterion, question, ensemble)
            if criterion.prediction:
                judge = ensemble.judges[0]
                price = self._price(judge, criterion, criterion.prediction, Image(path=Path(), sha256=""))
                self._of_scene.append(_Calls(judge, 1, 1, price))

    def bill(self, videos: int, *, new_scenes: int = 0) -> Bill:
        """`new_scenes` have no prediction yet."""
        lots = [(videos, each) for each in self._of_video]
        if new_scenes:
            lots += [(new_scenes, each) for each in self._of_scene]
        by_judge: Counter[Judge] = Counter()
        for times, each in lots:
            by_judge[each.judge] += times * each.most
        return Bill(
            calls=by_judge.total(),
            cost_usd=_dollars([(times * each.most, each.price) for times, each in lots]),
            days=self._days(by_judge),
            fewest_calls=sum(times * each.fewest for times, each in lots),
            least_cost_usd=_dollars([(times * each.fewest, each.price) for times, each in lots]),
        )

    def _votes(self, criterion: Criterion, question: Question, ensemble: Ensemble) -> Iterator[_Calls]:
        if not all(judge.answers(question.name) for judge in ensemble.judges):
            return
        fewest = ensemble.size
        if len(ensemble.judges) == 1 and not self._all_votes:
            fewest = Tally(yes=0, cast=0, planned=ensemble.size).still_needed(ensemble.mode)
        for judge in ensemble.judges:
            yield _Calls(judge, fewest, ensemble.size, self._price(judge, criterion, question, self._video))

    def _price(
        self, judge: Judge, criterion: Criterion, question: Question, media: Video | Image
    ) -> float | None:
        prompt = self._rubrics.prompt(question, criterion.facts(_CASE))
        request = Request(question=question.name, prompt=prompt, schema=question.schema, media=media)
        return self._prices.cost(
            judge, self._forecast.likely(Ballot(judge, question, request, "verdict", ""))
        )

    def _days(self, calls: Mapping[Judge, int]) -> int | None:
        days = []
        for judge, count in calls.items():
            if judge.settings.tier == "batch":
                days.append(BATCH_DAYS)
            elif quota := self._daily_calls or judge.daily_calls:
                days.append(math.ceil(count / quota))
        return max(days, default=None)


def _dollars(lots: Sequence[tuple[int, float | None]]) -> float | None:
    """Each lot is a number of calls, and the price of one."""
    costs = [calls * price for calls, price in lots if price is not None]
    return round(sum(costs), 2) if len(costs) == len(lots) else None
