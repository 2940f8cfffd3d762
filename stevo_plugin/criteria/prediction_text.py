"""Whether a reply predicts anything. Every run of the judge would hold its videos to one that does not."""

import re

from stevo_plugin.judges.interface import UnusableReply

_REFUSAL = re.compile(
    r"""
    ^\W*(sorry|as\ an\ ai)
    | ^\W*(unable\ to|cannot|can't)\ (be\ )?
        (determine|predict|tell|say|see|view|identify|analy[sz]e|process|access|answer|assist|comply|provide)
    | \bi(\ am|'m)\ (sorry|unable|not\ able)
    | \bi\ (apologi[sz]e|must\ decline)
    | \bi\ (cannot|can\ not|can't|won't|will\ not)\ (help|assist|comply|provide|fulfill?|answer|predict|do)\b
    | \bi\ (cannot|can\ not|can't|do\ not|don't)\ (see|view|process|analy[sz]e|access)
        \ ((the|an|any|this|that|your)\ )?(image|picture|frame|photo)
    | \bno\ (image|picture|photo)\ (was\ |is\ |has\ been\ )?(provided|attached|given)
    | \bplease\ (provide|upload|attach|share)\b
    """,
    re.IGNORECASE | re.VERBOSE,
)
_PLACEHOLDER = re.compile(r"\W*(n/?a|none|null|unknown|string|text|todo|process|<[^<>]*>)?\W*", re.IGNORECASE)
_PROCESS_LABEL = re.compile(r"^[\W\d_]*process[\s*_]*(?::|$)", re.IGNORECASE | re.MULTILINE)
_WORD = re.compile(r"[^\W\d_]+")
_COMMON_WORD = re.compile(
    r"\b(the|an?|is|are|will|would|it|its|and|as|to|of|in|into|on|from|with|until|over|up|down|out|away)\b",
    re.IGNORECASE,
)
_FEWEST_WORDS = 3
_MOST_REPEATS = 8
"""Of each word, on average. Prose of any length stays far below this, and a model that loops passes it."""


def require_no_refusal(process: str) -> None:
    if _REFUSAL.search(process.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")):
        raise UnusableReply("the reply declines to predict a process")


def require_process(process: str) -> None:
    """For what a reply gives as the process."""
    require_no_refusal(process)
    words = _WORD.findall(process.lower())
    if not words or _PLACEHOLDER.fullmatch(process):
        raise UnusableReply("the reply predicts no process")
    if "\N{REPLACEMENT CHARACTER}" * 2 in process or len(words) > _MOST_REPEATS * len(set(words)):
        raise UnusableReply("the reply is garbled")


def require_prose_about_process(reply: str) -> None:
    """For a reply that is taken whole, since it has no plain line with the process."""
    *before, labelled = _PROCESS_LABEL.split(reply)
    if before and _WORD.search(labelled):  # in bold, or under a heading
        require_process(labelled)
        return
    require_process(reply)
    if len(set(_WORD.findall(reply.lower()))) < _FEWEST_WORDS or not _COMMON_WORD.search(reply):
        raise UnusableReply("the reply has no line with the process, and is not a sentence")
