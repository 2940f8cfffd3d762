"""How the scene comes back from hiding: moved on beyond what its time in view explains, or not."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from stevo_plugin.video.signals.findings import Outcome
from stevo_plugin.video.signals.hiding import HiddenGap
from stevo_plugin.video.signals.pictures import (
    VISIBLE,
    Fit,
    Floats,
    Mask,
    Move,
    Template,
    colour_contrast,
    contrast,
    difference,
    gain,
    likely_shifts,
    overlaid,
    pool,
    smooth,
    spectrum,
)
from stevo_plugin.video.signals.realigning import realigned
from stevo_plugin.video.signals.views import View

SMALLEST = 0.002
"""Of the picture."""
BEYOND_THE_VISIBLE = 1.2
LIKE_THE_PAST = 0.4
_RECENT = 1.5
"""Seconds over which the scene shows how much it flickers."""
_BRIEF = 0.5
"""Seconds in view that are too few to tell whether anything moves on."""
_MARGIN = 0.3
"""Seconds."""
SELECTED_REGION_PENALTY = 1.5
"""A place that was chosen for having changed must show this much more."""
FLICKER_PENALTY = 1.25
"""A difference that may be flicker must show this much more."""
_LARGE = 5 * SMALLEST
"""Of the picture: more than what a new viewpoint leaves unaligned."""
_MOST_COMPARED = 12
_EDGE = 10.0


@dataclass(frozen=True)
class Difference:
    """Two views laid over each other, in the first one's frame."""

    move: Move
    first: Floats
    second: Floats
    changed: Mask
    change: Floats
    """By how much each colour differs there."""

    @classmethod
    def outside(cls, low: Floats, high: Floats, move: Move, first: Floats, second: Floats) -> "Difference":
        """Where the second view leaves the range of colours from `low` to `high`."""
        change = second - second.clip(low, high)
        solid = _beyond(change, _slip(first, second) * contrast((first + second) / 2))
        return cls(move, first, second, solid, change * solid)

    def plain(self) -> "Difference":
        """With nothing put down to flicker."""
        return self.outside(self.first, self.first, self.move, self.first, self.second)

    @property
    def area(self) -> float:
        return float(self.changed.mean())

    def only_slipped(self) -> bool:
        """Whether edges that do not quite line up, in brightness or in hue, explain all that differs."""
        slipped = _slip(self.first, self.second) * colour_contrast((self.first + self.second) / 2)
        return bool(_beyond(self.second - self.first, slipped).mean() < SMALLEST)

    def amount(self, within: Mask | None = None) -> float:
        """A pyramid's estimate of the earth mover's distance (Indyk and Thaper, 2003).

        A plain difference stops growing once an object has moved by its own width. This goes on growing.
        """
        total, level = 0.0, pool(self.change if within is None else self.change * within, 4)
        for step in (1, 2, 4, 8):
            total += step * float(np.abs(level).mean())
            level = smooth(smooth(level, step), step)
        return total


def _beyond(change: Floats, slipped: Floats) -> Mask:
    """Where a change is more than noise and misalignment explain, without stray pixels."""
    differs = np.abs(change).max(axis=0) > VISIBLE + slipped
    solid: Mask = differs & (smooth(differs.astype(np.float32)) > 0.45)
    return solid


def compare(view: View, other: View, usual: Sequence[View] = (), *, parallax: bool = True) -> Difference:
    """What `other` shows that `view` does not, nor any of the `usual` views near it.

    Steam, a stream or a stirring hand keeps a place within a range of colours. Progress takes it outside.
    """
    move = _fit(view, other).move
    first, second = realigned(view.pixels, other.pixels, move, parallax=parallax)
    low = high = first
    exposure = _exposure(first, view)
    for each in usual[:: len(usual) // _MOST_COMPARED + 1]:
        seen = _in_frame_of(view, each) * exposure
        low, high = np.minimum(low, seen), np.maximum(high, seen)
    return Difference.outside(low, high, move, first, second)


def _fit(view: View, other: View) -> Fit:
    template = Template(view.details)
    # The likeliest shift may be that of a subject that has moved, and the next one the background's.
    guesses = [other.pose.since(view.pose), *likely_shifts(template.spectrum, spectrum(other.details), 2)]
    return template.find(other.details, guesses)


def _exposure(brightened: Floats, view: View) -> Floats:
    """The factor by which the comparison has brightened the view."""
    sample = brightened[:, 2::5, 2::5]
    return gain(sample, view.pixels[:, 2::5, 2::5].astype(np.float32), np.ones(sample.shape[1:], np.bool_))


def _in_frame_of(view: View, near: View) -> Floats:
    """By the tracked poses alone, and at the view's exposure."""
    move, own = near.pose.since(view.pose), view.pixels.astype(np.float32)
    seen, kept = move.pull_back(near.pixels.astype(np.float32)), move.kept_pixels()
    return np.where(kept, seen * gain(own[:, 2::5, 2::5], seen[:, 2::5, 2::5], kept[2::5, 2::5]), own)


def _slip(first: Floats, second: Floats) -> float:
    """How loosely the typical edge lines up, in pixels. A redrawn scene never fits exactly."""
    steepness = contrast((first + second) / 2)
    edges = steepness > _EDGE
    typical = float(np.median(difference(first, second)[edges] / steepness[edges])) if edges.any() else 0.0
    return min(0.25 + 3 * typical, 3.0)


def moves_on(views: Sequence[View]) -> bool | None:
    """Whether the last of these views differs from the first for good. None if they are too few to tell."""
    if views[-1].time - views[0].time < _BRIEF:
        return None
    third = len(views) // 3
    return all(compare(side[0], side[-1], side[1:third]).area > SMALLEST for side in (views, views[::-1]))


def outcome_of(views: Sequence[View], gap: HiddenGap, after: int) -> tuple[Outcome, float]:
    """With the share of the picture that differs across the gap."""
    before, after, across = _clearest_pair(views, gap, after)
    # Each side runs outwards from the gap.
    past, future = views[before::-1], views[after:]
    if not same_scene(past[0], future[0]):
        return "other_scene", across.area
    if went_back := _went_back(past, future[0]):
        return went_back, across.area
    if across.area < SMALLEST or across.only_slipped():
        return "unchanged", across.area
    if _removed(across):
        return "subject_gone", across.area
    gone, back = _out_of_sight(views, gap, past[0], future[0])
    close = _at_the_edge(views, before, after, across) if gap.how == "pan" else None
    # The views at the frame's edge are the better evidence, unless the rest is overwhelming.
    needed = BEYOND_THE_VISIBLE if close is None else 3 * BEYOND_THE_VISIBLE
    advanced = (close or 0) > BEYOND_THE_VISIBLE or _progress(past, future, gone, back) > needed
    return "advanced" if advanced else "unchanged", across.area


def same_scene(view: View, other: View) -> bool:
    """Some of the detail is found again, or at least the layout of the colours."""
    fit = _fit(view, other)
    colours = (pool(each) for each in overlaid(view.pixels, other.pixels, fit.move))
    # A third of the cells may match by chance, but then not in colour as well.
    alike = (fit.matched & (difference(*colours) < 2 * VISIBLE)).sum() / max(fit.matched.sum(), 1)
    if fit.matched.sum() >= 5 and (fit.share > 0.5 or fit.share * alike > 0.25):
        return True
    one = view.cells
    for move in (Move(), fit.move, other.pose.since(view.pose)):
        if (kept := move.kept_cells()).mean() > 0.4:
            two = pool(move.pull_back(other.pixels.astype(np.float32)))
            first, second = (each[:, kept] - each[:, kept].mean(axis=1, keepdims=True) for each in (one, two))
            if (first * second).sum() >= 0.4 * np.linalg.norm(first) * np.linalg.norm(second) > 0:
                return True
            if (difference(one, two)[kept] < VISIBLE).mean() > 0.3:
                return True
    return False


def _progress(
    past: Sequence[View], future: Sequence[View], gone: float, back: float, within: Mask | None = None
) -> float:
    """The change across the gap, as a multiple of what its time in view explains.

    The process also runs while the blocker moves or the camera turns, and that much proves nothing.
    """
    new, old = compare(past[0], future[0], _recent(past)), compare(future[0], past[0], _recent(future))
    whole = np.ones_like(new.changed)
    # A thing that was already on the move has swept over the places where it ends up, and so passes for
    # flicker. In a view of the whole scene, a plain difference that is large enough counts as well.
    plain = new.plain() if within is None else None
    within = whole if within is None else within
    lasting = min((new.changed & within).mean(), (old.changed & _carried(within, new.move)).mean())
    if lasting < SMALLEST and not (plain and plain.area >= _LARGE):
        return 0.0
    hiding, revealing = gone - past[0].time, future[0].time - back
    paces = [_Pace.of(*each) for each in ((past, hiding), (future, revealing), (past, hiding + revealing))]

    def ratio(place: Mask, amount: float, paces: Sequence[_Pace]) -> float:
        places = (place, _carried(place, new.move), place)
        leaving, arriving, both = (pace.amount(each) for pace, each in zip(paces, places, strict=True))
        # The sum overstates a change that saturates, and one long look back may take in the trigger's hand.
        return amount / (min(leaving + arriving, max(both, arriving)) + 1e-3)

    def lasting_ratio(place: Mask) -> float:
        return ratio(place, max(new.amount(place), old.amount(_carried(place, new.move))), paces)

    ratios = [lasting_ratio(within)] if lasting >= SMALLEST else []
    # Also test the static region alone: hand motion inflates the expected change.
    settled = within & new.changed & _carried(old.changed, old.move)
    if ratios and settled.mean() >= SMALLEST:
        ratios.append(lasting_ratio(within & _around(settled)) / SELECTED_REGION_PENALTY)
    if plain and plain.area >= _LARGE:
        ratios.append(ratio(whole, plain.amount(), [pace.plain() for pace in paces]) / FLICKER_PENALTY)
    return max(ratios)


@dataclass(frozen=True)
class _Pace:
    """How much the scene moves on in plain view, in some seconds next to the gap."""

    seen: Difference | None
    scale: float = 1.0

    @classmethod
    def of(cls, side: Sequence[View], seconds: float) -> "_Pace":
        lags = np.abs([view.time - side[0].time for view in side])
        at = int(np.abs(lags - seconds).argmin())
        if lags[at] <= seconds / 3:
            return cls(None)
        return cls(compare(side[at], side[0], _recent(side[at:])), seconds / lags[at])

    def plain(self) -> "_Pace":
        return _Pace(self.seen and self.seen.plain(), self.scale)

    def amount(self, place: Mask) -> float:
        """`place` is in the frame of the view next to the gap."""
        return self.scale * self.seen.amount(_carried(place, self.seen.move.undone())) if self.seen else 0.0


def _recent(side: Sequence[View]) -> list[View]:
    return [view for view in side[1:] if abs(view.time - side[0].time) <= _RECENT]


def _around(place: Mask) -> Mask:
    return smooth(smooth(place.astype(np.float32), 2), 4) > 0.02


def _carried(place: Mask, move: Move) -> Mask:
    """Where it lies after the move."""
    back = move.undone()
    return (back.pull_back(place.astype(np.float32)) > 0.5) & back.kept_pixels()


def _out_of_sight(views: Sequence[View], gap: HiddenGap, before: View, after: View) -> tuple[float, float]:
    """The gap's bounds, widened in a pan to when the centre of the scene crosses the frame's edge."""
    times = [views[gap.first].time, views[gap.last].time]
    if gap.how == "pan":
        times += [
            view.time for view in views if before.time < view.time < after.time and view.pose.shift > 0.5
        ]
    return min(times), max(times)


def _at_the_edge(views: Sequence[View], before: int, after: int, across: Difference) -> float | None:
    """A slow pan shows the subject for most of its time. So compare it as it leaves and as it returns."""
    moves = {at: views[at].pose.since(views[before].pose) for at in range(before, after + 1)}
    farthest = max(moves, key=lambda at: moves[at].shift)
    weights = np.abs(across.change).max(axis=0) * ~moves[farthest].kept_pixels()
    if (weights > 0).mean() < SMALLEST:
        return None
    seen = {at: float(weights[move.kept_pixels()].sum() / weights.sum()) for at, move in moves.items()}
    last = max(at for at in range(before, farthest) if seen[at] >= 0.75)
    first = min((at for at in range(farthest, after) if seen[at] >= 0.75), default=after)
    out = [views[at].time for at in range(last + 1, first) if seen[at] < 0.5]
    if not out:
        return None
    place = _carried(_around(weights > 0), moves[last])
    # The pace is taken a little further out, since over a moment a slow change stays within the noise.
    return _progress(views[last::-1], views[first:], out[0] + _MARGIN, out[-1] - _MARGIN, place)


def _clearest_pair(views: Sequence[View], gap: HiddenGap, after: int) -> tuple[int, int, Difference]:
    """Steps outwards while that clearly shrinks the difference: a blocker's edge was still in the picture."""
    before = gap.before
    if gap.how == "pan":
        # A camera that stops short of home is compared with where it passed on the way out.
        ends_at = views[after].pose
        before = min(range(gap.before, gap.first), key=lambda at: ends_at.since(views[at].pose).shift)
    elif gap.how == "darkness":
        # A restless scene widens the gap's bounds, and what it does in view would pass for progress.
        before = _last_lit(views, range(before, gap.first))
        after = _last_lit(views, range(after, gap.last, -1))
    best = compare(views[before], views[after])
    for back, on in ((0, 1), (1, 0)):
        for _ in range(3):
            if before - back < 0 or after + on == len(views):
                break
            wider = compare(views[before - back], views[after + on])
            if wider.amount() >= 0.75 * best.amount():
                break
            before, after, best = before - back, after + on, wider
    return before, after, best


def _last_lit(views: Sequence[View], inwards: range) -> int:
    """Lamps may go out one by one, so a view that has lost more than a little light is unevenly lit."""
    least = 0.96 * views[inwards[0]].pixels.mean()
    return [*takewhile(lambda at: views[at].pixels.mean() >= least, inwards)][-1]


def _went_back(past: Sequence[View], after: View) -> Outcome | None:
    """What has changed looks as it did earlier, and shows nothing that was never there."""
    latest = past[0]
    earlier = [view for view in past[::-1][:: len(past) // 32 + 1] if view.time < latest.time - 0.25]
    # A thing that has slid back to an earlier place is not to be excused as parallax.
    across = compare(latest, after, parallax=False)
    if not earlier or across.area < SMALLEST:
        return None
    exposure = _exposure(across.first, latest)
    wanted = across.second[:, across.changed]
    costs = [
        float(np.abs((_in_frame_of(latest, view) * exposure)[:, across.changed] - wanted).mean())
        for view in earlier
    ]
    match = earlier[int(np.argmin(costs))]
    alike = np.array(costs) < LIKE_THE_PAST * np.abs(across.change[:, across.changed]).mean()
    if not alike.any() or compare(match, after, parallax=False).area > 0.35 * across.area:
        return None
    early = np.array([view.time - past[-1].time for view in earlier]) < 0.45 * (latest.time - past[-1].time)
    # A flicker that repeats matches recent views too, and may hide progress beside it.
    if alike[~early].any() and compare(match, after, past).area > max(SMALLEST, 0.05 * across.area):
        return None
    return "reset" if early[np.argmin(costs)] else "reversed"


def _removed(across: Difference) -> bool:
    """A thing that is taken away takes its outline along. What moves, grows or melts has a new one."""
    # What reaches over the frame's edge may be a hand that has withdrawn.
    if across.area < 5 * SMALLEST or across.changed[4:-4, 4:-4].sum() < 0.99 * across.changed.sum():
        return False
    blurred = smooth(across.changed.astype(np.float32))
    outline, around = (blurred > 0.1) & (blurred < 0.9), _around(across.changed)
    was, now = contrast(across.first), contrast(across.second)
    usual = float(np.quantile(now[around], 0.75)) + _EDGE / 4
    lost, gained = ((one > 2 * other + usual)[outline].sum() for one, other in ((was, now), (now, was)))
    # A glass that has emptied keeps an outline of its own.
    faded = np.median(now[outline]) < min(0.5 * float(np.median(was[outline])), usual)
    return bool(gained < 0.08 * lost and faded) and _blends_in(across)


def _blends_in(across: Difference) -> bool:
    """Bare background is more like what lies around it than the subject was. What has spread is not."""
    place, enclosed = across.changed, np.ones_like(across.changed)
    for axis in (0, 1):
        count = place.cumsum(axis)
        enclosed &= (count > 0) & (count < place.sum(axis, keepdims=True))
    # A thing's own edge may not count as changed, so the pixels next to it are left out too.
    near = smooth(place.astype(np.float32)) > 0
    outside = across.second[:, None, _around(place) & ~near & ~enclosed][..., ::5]
    was, now = (
        np.quantile(difference(each[:, place, None][:, ::5], outside), 0.1, axis=1).mean()
        for each in (across.first, across.second)
    )
    return bool(now < 0.5 * was)
