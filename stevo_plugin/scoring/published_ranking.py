"""A leaderboard's models among the published ones. There is no test: the paper's verdicts are not public."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stevo_plugin.scoring.figures import final_rate
from stevo_plugin.scoring.leaderboard import Leaderboard, RankedModel
from stevo_plugin.scoring.paper_settings import Departure, departures_from_paper
from stevo_plugin.scoring.published import COLUMNS, PUBLISHED, Published

_PUBLISHED_DIGITS = 3


@dataclass(frozen=True)
class Place:
    rank: int
    """Among the text models, or among the camera models. Rates that print alike share one."""
    entry: Published | RankedModel


@dataclass(frozen=True)
class SetApart:
    entry: RankedModel
    departures: list[Departure]


@dataclass(frozen=True)
class PublishedRanking:
    metric: str
    places: list[Place]
    """The text models, then the camera models, each with the best first."""
    set_apart: list[SetApart]

    @property
    def judged_here(self) -> list[RankedModel]:
        """The leaderboard's models that have a place."""
        return [place.entry for place in self.places if isinstance(place.entry, RankedModel)]


def published_ranking(board: Leaderboard) -> PublishedRanking:
    """By the board's metric if the paper gives it, and otherwise by success."""
    metric = board.metric if board.metric in COLUMNS else COLUMNS[0]
    entries: list[Published | RankedModel] = list(PUBLISHED)
    set_apart = []
    for model in board.ranked:
        if departures := departures_from_paper(board.whole_runs[model.model]):
            set_apart.append(SetApart(model, departures))
        else:
            entries.append(model)
    places = []
    for camera in (False, True):
        places += _places([entry for entry in entries if entry.camera == camera], metric)
    return PublishedRanking(metric, places, set_apart)


def rates_of(entry: Published | RankedModel) -> Mapping[str, float | None]:
    if isinstance(entry, Published):
        return entry.rates
    return {metric: final_rate(entry.metrics[metric]) for metric in COLUMNS}


def _places(entries: Sequence[Published | RankedModel], metric: str) -> list[Place]:
    rates = [round(rates_of(entry)[metric] or 0, _PUBLISHED_DIGITS) for entry in entries]
    places = [
        Place(1 + sum(other > rate for other in rates), entry)
        for entry, rate in zip(entries, rates, strict=True)
    ]
    return sorted(places, key=lambda place: place.rank)
