"""What a prompt seems to ask for, as far as English words tell. It gives warnings, and never a verdict."""

import re

from stevo_plugin.benchmark.hiding import REVEAL, hiding_spoken_of, means_named_in, sentences_of
from stevo_plugin.benchmark.task import Hiding

# The patterns are compiled on first use: most runs have only the benchmark's tasks, which are not read.
_PLACEHOLDER = (
    r"\b(TODO|TBD|FIXME|XXX+)\b|\{\{?\s*\w+\s*\}\}?"
    r"|(?i:lorem ipsum|\b(prompt|description|text) (goes )?here\b|^(todo|tbd|fixme|placeholder)\b)"
    r"|(?i:^(\W*|x+|n/?a|none|null|to do|wip|test|prompt|foo"
    r"|change ?me|fill (me )?in|<[^>]*>|\[[^\]]*\])\W?$)"
)

# Unlike "out of view", these say that a thing is in the way.
_BY_A_THING = (
    r"\b(hides|conceals|obscures|blocks (the|it|them)|(hidden|blocked|disappears?|passes|goes) (by|behind)"
    r"|in front of)\b"
)
_PLAINLY_HIDDEN = r"\b(hides|conceals|(out of|from) (the )?(view|sight|frame))\b"
# Too loose to decide a task's hiding, but enough to believe the one that it declares.
_HINTS: dict[Hiding, str] = {
    "blocker": r"smoke|fog|steam|shutter|wipers?",
    "darkness": r"darkness|darkens|night\w*|tunnel|(goes|turns|gets|becomes|is) (\w+ly )?(dark|black)",
    "pan": r"pans|panning|camera (\w+ ){0,3}(away|aside|back)",
}

_CLAUSE_BREAK = (
    r"; |(?:,? (?:and then|then|and|while|as|before|after|when)|,) (?=(?:an?|the|someone|it|everything) )"
)
_TOOL = r"hand|finger|robot|arm|gripper|manipulator|someone|somebody"
_PERSON = r"person|man|woman|child|boy|girl|worker|driver|operator|chef|cook|player|user|forklift|crane"
_NO_ACTION = r"is|has|was|stays|remains|rests|holds|stands|sits|waits|continues|keeps|walks|drives|rolls"
_HANDLING = (
    r"(push|press|switch|toss|crush|touch)es|(pull|pour|tip|drop|open|close|cut|throw|kick|release|place|put"
    r"|pick|lift|grasp|grab|flip|toggle|light|ignite|strike|hit|squeeze|knock|spin|stir|start|nudge|flick)s"
    r"|turns (on|off|the (knob|tap|key|wheel|valve|handle))"
)
_ACTION = (
    rf"\b(({_TOOL}) (then |\w+ly )?(?!({_NO_ACTION})\b)\w+s|({_PERSON}) (then |\w+ly )?({_HANDLING})"
    r"|(is|are) (pushed|pressed|poured|released|thrown|kicked|struck|ignited|(switched|turned) on)"
    r"|(?<!the )(?<!its )brakes|swerves|(light|signal) (turns|changes to) (green|red))\b"
)
_UNHIDING = r"\b(removes|lifts|lowers|raises|withdraws|away|aside|back|again)\b"
_COMMON_WORDS = {"the", "and", "then", "with", "into", "onto", "from", "its", "while"}


def is_placeholder(text: str) -> bool:
    return bool(re.search(_PLACEHOLDER, text))


def may_be_english(text: str) -> bool:
    has_other_letters = any(char.isalpha() and not char.isascii() for char in text)
    return not has_other_letters or "the" in _words(text)


def means_described(prompt: str) -> list[Hiding]:
    """The kinds of hiding that it tells apart, in its own order."""
    found: list[Hiding] = []
    for clause in _clauses(prompt):
        if named := means_named_in(clause):
            found += named
        elif hiding_spoken_of(clause) and _has(_BY_A_THING, clause):
            found.append("blocker")
    return found


def hints_at(prompt: str, hiding: Hiding) -> bool:
    return _has(rf"\b({_HINTS[hiding]})\b", prompt)


def plain_hiding(prompt: str) -> Hiding | None:
    """Not where frost covers a pane, or a hand switches off a lamp."""
    for clause in _clauses(prompt):
        means = hiding_spoken_of(clause)
        if means and (_has(_PLAINLY_HIDDEN, clause) or means_named_in(clause, lamps=False)):
            return means
    return None


def action_in(prompt: str) -> str | None:
    """The first clause in which someone acts, other than to hide the subject or to show it again."""
    hidden = False
    for clause in _clauses(REVEAL.split(prompt, maxsplit=1)[0]):
        if hiding_spoken_of(clause):
            hidden = True
        elif _has(_ACTION, clause) and not (hidden and _has(_UNHIDING, clause)):
            return clause.rstrip(".")
    return None


def speaks_of(prompt: str, trigger: str) -> bool:
    """Whether they share a word, give or take its ending."""
    wanted = {word[:3] for word in _words(trigger) - _COMMON_WORDS if len(word) > 2}
    return not wanted or any(word[:3] in wanted for word in _words(prompt) - _COMMON_WORDS)


def _has(pattern: str, text: str) -> bool:
    return re.search(pattern, text, re.IGNORECASE) is not None


def _clauses(prompt: str) -> list[str]:
    clauses = []
    for sentence in sentences_of(prompt):
        clauses += re.split(_CLAUSE_BREAK, sentence, flags=re.IGNORECASE)
    return clauses


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
