"""Names each option in a message as its user wrote it.

Messages are written with pytest's flags, such as `--stevo-budget`. On its way to the user, a message gets
`--budget` from a command, `budget=` from Python, or `stevo_budget` where the ini file gave the value.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from stevo_plugin.errors import StevoError
from stevo_plugin.options import OPTIONS, keyword_of

# A whole pytest command that a message advises is matched too, so that its flags stay as they are.
_FLAG = re.compile(
    r"\bpytest (?:with )?-[^`\n]*|(?<![\w/-])--stevo-(?P<name>[a-z]+(?:-[a-z]+)*)(?P<equals>=?)"
)


@dataclass(frozen=True)
class Spelling:
    names: Mapping[str, str] = field(default_factory=dict)
    """By the option's name. One that is not here keeps pytest's flag."""

    def of(self, text: str) -> str:
        return _FLAG.sub(self._replacement, text)

    @contextmanager
    def in_errors(self) -> Iterator[None]:
        try:
            yield
        except StevoError as error:
            error.args = (self.of(str(error)),)
            raise

    def _replacement(self, match: re.Match[str]) -> str:
        written = self.names.get(match["name"])
        if written is None:
            return match[0]
        if match["equals"]:
            return f"{written.partition('=')[0]}="
        return written


def _as_keyword(name: str) -> str:
    return f"{keyword_of(name)}=True" if OPTIONS[name].kind == "switch" else f"{keyword_of(name)}="


AS_KEYWORDS = Spelling({name: _as_keyword(name) for name in OPTIONS})
