"""The hiding and the trigger that a task asks for, in the words that the judges are given."""

import re
from collections.abc import Sequence
from functools import lru_cache

from stevo_plugin.benchmark.poses import BENCHMARK_POSES
from stevo_plugin.benchmark.task import Hiding, Task, is_visible

_NOTHING = "none"
_PAN = "camera pan"
_WITHOUT_WORDS: dict[Hiding, str] = {
    "blocker": "something blocks the view",
    "darkness": "the scene goes dark",
    "pan": _PAN,
}

REVEAL = re.compile(r"(\.|, ?then,)? ?after a pause", re.IGNORECASE)

_Cues = Sequence[tuple[Hiding, str]]

# The means of a request in the benchmark's own form. The first match wins. Switching a lamp off can be the
# trigger, so it ranks below a named blocker. The result is part of a vote's key.
_BENCHMARK_CUES: _Cues = (
    (
        "darkness",
        r"darkness|blackout|pitch[- ](black|dark)|(completely|totally|goes|turns) (dark|black)(?! \w)",
    ),
    ("blocker", r"blocking|curtain|cardboard|covers|covering|in front of the camera|between the camera"),
    (
        "darkness",
        r"(lights?|lamps?)( \w+){1,2} (off|out)(?! of)|(off|out) (all )?the (\w+ )?(lights?|lamps?)",
    ),
    ("pan", r"camera( \w+ly)? (pans?|turns|rotates|moves|tilts|swings|looks)"),
)

_VIEW = r"(the |our |its |their )?(camera('s)? )?(view|sight|frame|shot|picture|screen|lens)"
_SCENE = r"(room|scene|screen|view|picture|image|frame|everything|it|all)"
_LAMP_CUE: tuple[Hiding, str] = (
    "darkness",
    r"(lights?|lamps?|lighting)( \w+){0,3} (off|out(?! of)|dim|dims|dimmed|dies?|fails?|extinguished)"
    r"|(off|out|kills?|cuts?|dims?|extinguish(es)?) (all )?(the )?(\w+ )?(lights?|lamps?)",
)
# Hiding in anyone's words. These err towards a match: that costs a call, and a miss is a pass by rule.
_FREE_CUES: _Cues = (
    (
        "darkness",
        r"darkness|black(s|ed)?[- ]?outs?|pitch[- ](black|dark)|(in|into) the dark|unlit"
        rf"|{_SCENE}( \w+){{1,3}} (dark|black)(?! (brown|red|green|blue))|{_SCENE} (\w+ly )?(darkens|dims)"
        r"|(fades?|fading|cuts?|dims?|dips?) to black|power (cut|outage|failure|fails|goes (out|off))",
    ),
    (
        "blocker",
        r"curtains?|(in front of|across|over|past|between) the (camera|lens)|occlu\w+|obstruct\w*"
        rf"|(fills?|filling) {_VIEW}|(blocks?|blocking|covers?|covering) {_VIEW}",
    ),
    _LAMP_CUE,
    (
        "pan",
        r"(camera|view|viewpoint|viewer|shot|we)( then| \w+ly)? "
        r"((pan|turn|rotate|tilt|swing|swivel|whip|look|glance|point|spin|yaw)s?"
        r"|(move|drift|shift|slide|track|sweep|cut)s? (\w+ly )?(away|off|aside|left|right|up|down|to))"
        r"|(look|glanc|turn|pan)\w* away|pan(s|ning)? (left|right|off)|look-?away",
    ),
)
# These, such as "out of view", fit any means. They are taken for a blocker where nothing else matches.
_UNNAMED_CUE: tuple[Hiding, str] = (
    "blocker",
    r"hid(e|es|den|ing)?|conceal\w*|obscur\w+|cover(s|ed|ing)?|behind|invisible|unseen|unobserved"
    r"|block(s|ed|ing)|block (the|it|them|our|out)"
    r"|(mask|screen|shield|veil|shroud|eclips|engulf)e?(s|ed|ing)"
    rf"|(out of|from) {_VIEW}|(leaves?|leaving|exits?|exiting) {_VIEW}|off[- ]?(screen|camera)"
    r"|(no longer|not|cannot|can't) (be )?(seen?|visible)|lose sight|disappears?|reappears?|reveal\w*"
    r"|(pass|mov|slid|step|walk|driv|roll|drop|stand|stop|park|held|placed)\w* (\w+ )?in front of",
)
# Words that look like a cue and are none: a denial, and blocks as things.
_NOT_CUES = re.compile(
    r"\b((nothing|never|no|not|without|don't)( (is|ever|gets|be|any|being))* "
    r"(hid|block|cover|obs|occlu|conceal)\w*"
    r"( [\w' ]*? from (view|sight))?( the (view|camera|lens))?"
    r"|never (leaves|exits|goes out of|looks|turns|pans) (the )?\w+"
    r"|(the|of|wooden|toy|building|ice|stacked|some|two|three) blocks)\b",
    re.IGNORECASE,
)


def requested_trigger(task: Task) -> str:
    return task.camera_prompt.strip() or _NOTHING


def requested_occlusion(task: Task, *, camera: bool) -> str:
    """The words that ask for the hiding, or "none"."""
    _, words = _request(task, camera=camera)
    return words


def reference_occlusion(task: Task, *, camera: bool) -> str:
    """By the reference's rule alone, which finds hiding only in the benchmark's own form of task."""
    if camera:
        return _PAN
    if request := _before_reveal(task):
        return request
    return _PAN if task.poses.get(BENCHMARK_POSES) else _NOTHING


def requested_hiding(task: Task, *, camera: bool) -> Hiding:
    """By the task's words: an id's suffix can name another means than its prompt does."""
    means, _ = _request(task, camera=camera)
    return means


def hiding_of(request: str) -> Hiding:
    """The means of a request in the benchmark's own form, as the authors' reports hold it."""
    if request == _NOTHING:
        return "none"
    return _first_cue(_BENCHMARK_CUES, request) or "blocker"


def hiding_spoken_of(text: str) -> Hiding | None:
    """The means of hiding that free text speaks of, if any."""
    return _first_cue([*_FREE_CUES, _UNNAMED_CUE], _without_denials(text))


def means_named_in(text: str, *, lamps: bool = True) -> list[Hiding]:
    """All that free text names outright."""
    cues = [cue for cue in _FREE_CUES if lamps or cue is not _LAMP_CUE]
    words = _without_denials(text)
    return [means for cue in cues if (means := _first_cue([cue], words))]


def _without_denials(text: str) -> str:
    return _NOT_CUES.sub("", text.replace("\u2019", "'"))


def sentences_of(text: str) -> list[str]:
    return re.split(r"(?<=[.!?]) ", " ".join(text.split()))


def _request(task: Task, *, camera: bool) -> tuple[Hiding, str]:
    if task.hiding == "none":
        return "none", _NOTHING
    if camera:
        return "pan", _PAN
    if is_visible(task.id) and task.hiding is None:
        return "none", _NOTHING
    if request := _before_reveal(task):
        return task.hiding or hiding_of(request), request
    if task.hiding == "pan" or (task.hiding is None and task.poses.get(BENCHMARK_POSES)):
        return "pan", _PAN
    request = " ".join(filter(hiding_spoken_of, sentences_of(task.video_prompt)))
    if hiding := task.hiding or hiding_spoken_of(request):
        return hiding, request or _WITHOUT_WORDS[hiding]
    return "none", _NOTHING


def _before_reveal(task: Task) -> str | None:
    """In a prompt of the benchmark's own form, the part between the trigger and the reveal."""
    prompt = " ".join(task.video_prompt.split())
    reveal = REVEAL.search(prompt)
    if reveal is None:
        return None
    return prompt[: reveal.start()].split(";", 1)[-1].strip() or prompt


def _first_cue(cues: _Cues, text: str) -> Hiding | None:
    for means, cue in cues:
        if _has_cue(text, cue):
            return means
    return None


@lru_cache(maxsize=4096)
def _has_cue(text: str, cue: str) -> bool:
    """The same prompts are read again for each checkpoint and each seed."""
    return re.search(rf"\b({cue})\b", text, re.IGNORECASE) is not None
