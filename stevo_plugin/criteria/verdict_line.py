"""Finding the line `VERDICT: Yes` or `VERDICT: No` in a judge's prose.

A verdict is read only where it is plainly given. Looser words cannot give one, but can contradict it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from stevo_plugin.judges.interface import UnusableReply

_FLAGS = re.IGNORECASE | re.MULTILINE
_MARKS = r"[ \t*_`#>\[\]()\"']*"
_LONGEST = 300
"""The characters that are read on either side of a label."""

_WITH_COLON = rf"(?<![a-z])verdict{_MARKS}[:\uff1a=]"
_AS_HEADING = rf"^[^a-z\n]{{0,12}}(?:step [^a-z\n]{{1,6}})?(?:final )?verdict{_MARKS}(?:$|[-\u2013\u2014])"
# It takes in the marks and line breaks before the answer.
_LABEL = re.compile(rf"(?:{_WITH_COLON}|{_AS_HEADING})[\W_]{{0,40}}", _FLAGS)
_EXPLANATION = re.compile(rf"explanation{_MARKS}(?::|$)[\s*_]*", _FLAGS)
_CLAUSE_END = re.compile(r"[\n.,:;!?|\u2013\u2014-]")

_YES_OR_NO = re.compile(r"(yes|no)(?![a-z])", _FLAGS)
# Yes or no as an answer of its own, and not as the start of "no idea" or "no-one".
_ANSWER = re.compile(r"(?<![a-z])(yes|no)(?![a-z?]|-[a-z])(?! +(?!(?:because|since|the|it)\b)[a-z])", _FLAGS)
_BLANK_FORM = re.compile(rf"yes{_MARKS}(?:/|\||or){_MARKS}no(?![a-z])", _FLAGS)
_HEDGED = re.compile(rf"(?:yes|no){_MARKS}(?:/|when\b|,?{_MARKS}(?:or|if|only if|unless)\b)", _FLAGS)
_UNDECIDED = re.compile(
    r"(?:un(?:clear|certain|known|sure|determined|able)|inconclusive|not|cannot|can't|maybe|partial(?:ly)?)\b",
    _FLAGS,
)
_ALONE_ON_A_LINE = re.compile(r"^[^a-z\n]{0,12}(?:x\] )?(yes|no)[^a-z\n]*$", _FLAGS)
_FINAL_ANSWER = re.compile(rf"final answer{_MARKS}:[\W_]{{0,40}}{_ANSWER.pattern}", _FLAGS)


@dataclass(frozen=True)
class _Mention:
    """One place where the reply has the label."""

    words_before: list[str]
    """In the label's own clause, in lower case."""
    text_after: str
    """From the first word after the label, up to any explanation."""

    @property
    def line(self) -> str:
        return self.text_after.partition("\n")[0]

    @property
    def is_verdict(self) -> bool:
        """Not so in "I would write VERDICT: Yes", or in "VERDICT: Yes, if it has melted"."""
        opens_clause = len(self.words_before) <= 2 or "my" in self.words_before[-2:]
        return opens_clause and bool(_ANSWER.match(self.line)) and not _HEDGED.match(self.line)

    def answers(self) -> list[str]:
        """All that it may be saying. The line "No progress" gives no verdict, but contradicts a yes."""
        if undecided := _UNDECIDED.match(self.line):
            return [undecided[0]]
        if first := _YES_OR_NO.match(self.line):
            return [first[0], *_ANSWER.findall(self.line), *_ALONE_ON_A_LINE.findall(self.text_after)]
        return []


def read_verdict(prose: str) -> bool:
    prose = "\n".join(prose.splitlines())
    mentions = [each for each in _mentions(prose) if not _BLANK_FORM.match(each.line)]
    if not any(each.is_verdict for each in mentions):
        raise UnusableReply("the reply has no verdict line that says yes or no")
    answers = {answer.lower() for each in mentions for answer in each.answers()}
    answers.update(answer.lower() for answer in _FINAL_ANSWER.findall(prose))
    if len(answers) > 1:
        raise UnusableReply("the reply gives two different verdicts")
    return answers == {"yes"}


def read_explanation(prose: str) -> str | None:
    prose = "\n".join(prose.splitlines())
    label = _EXPLANATION.search(prose)
    return prose[label.end() :].strip() if label else None


def _mentions(prose: str) -> Iterator[_Mention]:
    for label in _LABEL.finditer(prose):
        clause = _CLAUSE_END.split(prose[max(0, label.start() - _LONGEST) : label.start()])[-1]
        after = _EXPLANATION.split(prose[label.end() : label.end() + _LONGEST])[0]
        yield _Mention(re.findall("[a-z]+", clause.lower()), after)
