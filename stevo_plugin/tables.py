"""Tables and paragraphs for a terminal, Markdown, LaTeX or a spreadsheet. Users' text stays text in each."""

import csv
import io
import json
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from stevo_plugin.text import printable

WIDTH = 100
_STACKED_WIDTH = 110
_GAP = 2
# An underscore inside a word means nothing to Markdown, so task ids stay as they are.
_MARKDOWN = re.compile(
    r"[\\`*\[\]<>|~&$#@!]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=]", re.IGNORECASE
)
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_LIST_NUMBER = re.compile(r"^\d+(?=[.)]( |$))")
_SIGNED_NUMBER = re.compile(r"[-+]\d+\.\d+")
_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
)


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    right: bool = False
    """In a terminal, the columns after the first are aligned to the right."""
    stacked: bool = False
    """It has a column for each metric. In a terminal each word of a heading gets a line, to save room."""


Block = Table | str


def percent(rate: float | None) -> str:
    return "n/a" if rate is None else f"{100 * rate:.1f}"


def points(difference: float) -> str:
    return f"{100 * difference:+.1f}"


def percent_with_interval(rate: float | None, interval: Sequence[float] | None) -> str:
    if not interval:
        return percent(rate)
    return f"{percent(rate)} ({percent(interval[0])}-{percent(interval[1])})"


def points_with_interval(difference: float, interval: Sequence[float]) -> str:
    return f"{points(difference)} ({points(interval[0])} to {points(interval[1])})"


def p_text(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def as_lines(blocks: Iterable[Block]) -> list[str]:
    lines: list[str] = []
    after_table = False
    for block in blocks:
        if lines and (after_table or isinstance(block, Table)):
            lines.append("")
        lines += _aligned(block) if isinstance(block, Table) else _wrapped(block)
        after_table = isinstance(block, Table)
    return lines


def as_markdown(blocks: Iterable[Block]) -> str:
    return "\n".join(_piped(b) if isinstance(b, Table) else _paragraph(b) for b in blocks)


def markdown_text(text: str) -> str:
    if _SIGNED_NUMBER.match(text):
        return text[0] + markdown_text(text[1:])
    return _MARKDOWN.sub(r"\\\g<0>", printable(text))


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", printable(text).translate(_LATEX))


def as_json(value: object) -> str:
    """ASCII only, so that no name can steer a terminal or trip over its encoding."""
    return json.dumps(value, indent=2) + "\n"


def as_csv(columns: Sequence[str], rows: Iterable[dict[str, object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, str):
        text = value if value.isprintable() else printable(value)
        return f"'{text}" if _FORMULA.match(text) else text
    return str(value).lower() if isinstance(value, bool) else value


def _wrapped(text: str) -> list[str]:
    indent = "  " if text.startswith(" ") else ""
    return textwrap.wrap(
        printable(text), WIDTH, initial_indent=indent, subsequent_indent=f"{indent}  ", break_on_hyphens=False
    )


def _aligned(table: Table) -> list[str]:
    """Columns that do not fit follow in a second table, under the first column again."""
    header = _stacked(table.header) if table.stacked else [table.header]
    room = _STACKED_WIDTH if table.stacked else WIDTH
    columns = [[printable(cell) for cell in column] for column in zip(*header, *table.rows, strict=True)]
    first, *others = columns
    parts = [[first]]
    for column in others:
        if len(parts[-1]) > 1 and _width([*parts[-1], column]) > room:
            parts.append([first])
        parts[-1].append(column)
    body = "\n\n".join(_rendered(part, right=table.right) for part in parts)
    return [*_wrapped(table.title), *body.split("\n")]


def _stacked(header: Sequence[str]) -> list[Sequence[str]]:
    """The header's lines. Every heading ends on the last."""
    headings = [heading.split() for heading in header]
    height = max(map(len, headings))
    padded = [[""] * (height - len(words)) + words for words in headings]
    return list(zip(*padded, strict=True))


def _width(columns: Sequence[Sequence[str]]) -> int:
    return sum(max(map(cell_len, column)) for column in columns) + _GAP * (len(columns) - 1)


def _rendered(columns: Sequence[Sequence[str]], *, right: bool) -> str:
    # Imported here, since a worker prints no table.
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

    grid = Grid.grid(padding=(0, _GAP))
    for index in range(len(columns)):
        grid.add_column(justify="right" if right and index > 0 else "left", no_wrap=True)
    for row in zip(*columns, strict=True):
        grid.add_row(*map(Text, row))  # as Text, so that brackets are not taken for markup
    text = io.StringIO()
    room = _width(columns) + WIDTH  # rich would cut a cell to fit
    Console(file=text, width=room, height=1, color_system=None, force_jupyter=False).print(grid)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _paragraph(text: str) -> str:
    return _LIST_NUMBER.sub(r"\g<0>\\", markdown_text(text)) + "\n"


def _piped(table: Table) -> str:
    header, *rows = (" | ".join(map(markdown_text, row)) for row in (table.header, *table.rows))
    lines = [f"| {line} |\n" for line in (header, " | ".join(["---"] * len(table.header)), *rows)]
    return f"**{markdown_text(table.title)}**\n\n{''.join(lines)}"
