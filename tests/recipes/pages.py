"""The steps of a page of the manual, read from its Markdown.

A `console` block holds commands after `$ `, each followed by lines of its output. A command exits 0 unless it
ends in `# exits N`. A `python` block is run, and a `yaml` block that opens with `# PATH` is saved there.
A `text` block holds the output of the block before it.
"""

import re
from dataclasses import dataclass, replace

from markdown_it import MarkdownIt

_NUMBER = re.compile(r"[-+<]?\d+(?:[.,]\d+)*")


@dataclass(frozen=True)
class Step:
    language: str
    text: str
    shown: tuple[str, ...] = ()
    exit_code: int = 0


def steps_of(page):
    steps = []
    for block in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if block.type != "fence":
            continue
        if block.info == "console":
            steps += _commands(block.content)
        elif block.info == "text":
            steps[-1] = replace(steps[-1], shown=_shown(block.content.splitlines()))
        else:
            steps.append(Step(block.info, block.content))
    return steps


def _shown(lines):
    return tuple(line for line in lines if line.strip() not in ("", "..."))


def _commands(transcript):
    joined = re.sub(r"\\\n +", "", transcript)
    for entry in re.split(r"^\$ ", joined, flags=re.MULTILINE)[1:]:
        command, *output = entry.splitlines()
        command, _, code = command.partition("# exits ")
        yield Step("console", command.strip(), _shown(output), int(code or 0))


def lines_not_printed(step, printed):
    """A test has fewer tasks than the page, so numbers, plurals, line breaks and last clauses may differ."""
    return [line for line in step.shown if _form(line).removesuffix(".") not in _form(printed)]


def _form(text):
    text = re.sub(r"={2,}", "=", _NUMBER.sub("#", text))
    return re.sub(r"s\b", "", " ".join(text.split()))
