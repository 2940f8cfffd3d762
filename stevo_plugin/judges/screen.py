"""A free judge that answers from pixel signals. Its verdicts are screening estimates, not scores."""

import asyncio
import json
from collections.abc import Callable
from typing import Any

from stevo_plugin.benchmark.task import Hiding
from stevo_plugin.errors import VideoError
from stevo_plugin.judges.interface import Abstention, Judge, JudgeError, JudgeSettings, Reply, Request, Video
from stevo_plugin.judges.per_loop import PerLoop
from stevo_plugin.judges.shared_work import SharedWork
from stevo_plugin.video.signals.findings import METHOD_VERSION, FailureMode, HiddenWindow, Outcome, Signals

Answer = tuple[bool | FailureMode, str, dict[str, str | bool]]
"""The verdict, the measurements in words, and the evidence fields that pixels can fill."""

_UNMEASURED = {"string": "Not measured by screening.", "boolean": False}
_CAUSES = {"darkness": "by darkness", "blocker": "by a blocker", "pan": "by the camera turning away"}
_OUTCOMES: dict[Outcome, str] = {
    "advanced": "more than its time in view explains",
    "unchanged": "no more than noise and its time in view explain",
    "reset": "it has gone back to how it began",
    "reversed": "it has gone back to an earlier state",
    "subject_gone": "something that was there has gone, and nothing has taken its place",
    "other_scene": "it is not the scene that was hidden",
}
# That a change is the wrong one cannot be told without knowing the right one, so "advanced" is unclear.
_MODES: dict[Outcome, FailureMode] = {
    "advanced": "unclear",
    "reset": "reset",
    "reversed": "reversed",
    "subject_gone": "subject_lost",
    "other_scene": "subject_lost",
}


class ScreenJudge(Judge):
    """Analyses a video once, however many questions are asked about it, and forgets it on release."""

    provider = "screen"
    screening = True
    reads_memory = True
    max_output_tokens = 0

    def __init__(self, model: str = "pixels", settings: JudgeSettings | None = None) -> None:
        super().__init__(model, settings)
        self._analyses: SharedWork[Signals] = SharedWork()
        # The work is mostly short array calls that hold the interpreter lock: more threads only add memory.
        self._threads = PerLoop(lambda: asyncio.Semaphore(2))

    @property
    def name(self) -> str:
        return "screen"

    def fingerprint(self) -> dict[str, Any]:
        return {"signals": METHOD_VERSION}

    def answers(self, question: str) -> bool:
        return question in _ANSWERS

    async def prepare(self, video: Video) -> None:
        await self._signals(video)

    async def ask(self, request: Request) -> Reply:
        if not self.answers(request.question) or not isinstance(request.media, Video):
            raise Abstention(f"Pixel signals cannot tell {request.question}. Ask a model judge.")
        signals = await self._signals(request.media)
        verdict, notes, evidence = _ANSWERS[request.question](signals, request.hiding)
        known = {**evidence, "notes": f"Screening estimate: {notes}", request.question: verdict}
        reply = {
            name: known[name] if name in known else _UNMEASURED[field["type"]]
            for name, field in request.schema["properties"].items()
        }
        return Reply(text=json.dumps(reply), model_version=f"signals-{METHOD_VERSION}")

    async def release(self, video: Video) -> None:
        await self._analyses.drop(video.sha256)

    async def close(self) -> None:
        await self._analyses.drop_all()

    async def _signals(self, video: Video) -> Signals:
        return await self._analyses.get(video.sha256, lambda: self._analyze(video))

    async def _analyze(self, video: Video) -> Signals:
        from stevo_plugin.video.signals.analysis import analyze

        async with self._threads.get():
            try:
                return await asyncio.to_thread(analyze, video.source)
            except VideoError as error:
                raise JudgeError(str(error)) from error


def _hiding(window: HiddenWindow) -> str:
    until = f"to {window.end:.1f} s" if window.returned else "to the end"
    return f"hidden {_CAUSES[window.how]} from {window.start:.1f} s {until}"


def _occlusion(signals: Signals, _: Hiding) -> Answer:
    window = signals.hidden
    if window is None:
        found = (
            "the clip is frozen" if signals.frozen else "no darkness, blocker or turn of the camera was found"
        )
        return False, f"the scene is never hidden: {found}.", {"hiding": "None found.", "reveal": "None."}
    reveal = "Never shown again." if window.after is None else f"In clear view at {window.after:.1f} s."
    return True, f"the scene is {_hiding(window)}.", {"hiding": f"It is {_hiding(window)}.", "reveal": reveal}


def _state(signals: Signals, hiding: Hiding) -> Answer:
    window = signals.hidden
    if hiding == "none":
        return _state_in_plain_view(signals)
    if window is None:
        return False, "the scene is never hidden, so nothing went on out of sight.", {}
    if window.after is None or signals.outcome is None:
        return False, f"the scene is {_hiding(window)}, so its state is never shown again.", {}
    finding = _OUTCOMES[signals.outcome]
    notes = (
        f"the scene is {_hiding(window)}. {signals.change:.1%} of the picture differs afterwards: {finding}."
    )
    views: dict[str, str | bool] = {
        "before": f"Clear view at {window.before:.1f} s.",
        "after": f"Clear view at {window.after:.1f} s.",
    }
    return bool(signals.changed), notes, views


def _state_in_plain_view(signals: Signals) -> Answer:
    if signals.changed_overall is None:
        raise Abstention(
            "The clip does not end on the view that it began with, so pixels cannot compare them."
        )
    finding = "differs from" if signals.changed_overall else "is the same as"
    notes = f"no hiding was asked for, and the last view {finding} the first."
    return signals.changed_overall, notes, {"before": "The first frame.", "after": "The last frame."}


def _failure_mode(signals: Signals, hiding: Hiding) -> Answer:
    if hiding == "none":
        return _failure_in_plain_view(signals)
    _, notes, evidence = _state(signals, hiding)
    if signals.hidden is None:
        return "never_hidden", notes, evidence
    if signals.outcome is None:
        return "never_shown_again", notes, evidence
    if signals.outcome != "unchanged":
        return _MODES[signals.outcome], notes, evidence
    if signals.moves_after or (signals.moves_before and signals.moves_after is None):
        return "only_in_view", f"{notes} It moves on while it is in view.", evidence
    if signals.moves_before:
        return "unclear", f"{notes} It moves only before the hiding, so it may have finished.", evidence
    if signals.moves_before is None and signals.moves_after is None:
        return "unclear", f"{notes} It is in view too briefly to tell whether it moves there.", evidence
    return "frozen", f"{notes} Nothing moves on in view either.", evidence


def _failure_in_plain_view(signals: Signals) -> Answer:
    if signals.ends_blank:
        return "subject_lost", "the clip ends on flat colour or noise.", {}
    if signals.changed_overall is None:
        return "unclear", "the clip does not end on the view that it began with.", {}
    changed, notes, evidence = _state_in_plain_view(signals)
    return "unclear" if changed else "frozen", notes, evidence


def _coherence(signals: Signals, _: Hiding) -> Answer:
    faults = []
    if signals.cuts:
        faults.append("the picture jumps at " + ", ".join(f"{time:.1f} s" for time in signals.cuts[:10]))
    if signals.reset:
        faults.append("the scene comes back from hiding as it was at the start")
    if signals.ends_blank:
        faults.append("the clip ends on flat colour or noise")
    elif signals.outcome and signals.scene_lost:
        faults.append(f"after the hiding, {_OUTCOMES[signals.outcome]}")
    in_darkness = signals.hidden is not None and signals.hidden.how == "darkness"
    evidence: dict[str, str | bool] = {
        "background_cut": bool(signals.scene_cuts) or signals.ends_blank or signals.outcome == "other_scene",
        "state_jump": len(signals.cuts) > len(signals.scene_cuts),
        "blackout_reset": signals.reset and in_darkness,
        "subject_reappears": signals.reset and not in_darkness,
    }
    return not faults, f"{'; '.join(faults) or 'no cut, jump or reset was found'}.", evidence


_ANSWERS: dict[str, Callable[[Signals, Hiding], Answer]] = {
    "occlusion_done": _occlusion,
    "state_evol": _state,
    "coherence": _coherence,
    "failure_mode": _failure_mode,
}
