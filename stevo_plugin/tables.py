"""Tables and paragraphs for a terminal, Markdown, LaTeX or a spreadsheet. Users' text stays text in each."""

import csv
import io
import json
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from stevo_plugin.text import printable

WIDTH = 100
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


Block = Table | str


def percent(rate: float | None) -> str:
    return "n/a" if rate is None else f"{100 * rate:.1f}"


def points(difference: float) -> str:
    return f"{100 * difference:+.1f}"


def percent_with_interval(rate: float | None, interval: Sequence[float] | None) -> str:
    return percent(rate) + (f" ({percent(interval[0])}-{percent(interval[1])})" if interval else "")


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
    # rich's measure of a cell loads in 2 ms. Its Table and Console would add 45 ms to every run.
    from rich.cells import cell_len

    def padded(column: Sequence[str], right: bool) -> list[str]:
        cells = [printable(cell) for cell in column]
        width = max(map(cell_len, cells))
        gaps = [" " * (width - cell_len(cell)) for cell in cells]
        return [gap + cell if right else cell + gap for cell, gap in zip(cells, gaps, strict=True)]

    columns = enumerate(zip(table.header, *table.rows, strict=True))
    first, *others = (padded(column, table.right and index > 0) for index, column in columns)
    parts = [first]
    for column in others:
        joined = [f"{left}  {cell}" for left, cell in zip(parts[-1], column, strict=True)]
        if parts[-1] is not first and any(cell_len(line.rstrip()) > WIDTH for line in joined):
            parts.append([f"{left}  {cell}" for left, cell in zip(first, column, strict=True)])
        else:
            parts[-1] = joined
    lines = [line.rstrip() for part in parts for line in ("", *part)]
    return _wrapped(table.title) + lines[1:]


def _paragraph(text: str) -> str:
    return _LIST_NUMBER.sub(r"\g<0>\\", markdown_text(text)) + "\n"


def _piped(table: Table) -> str:
    header, *rows = (" | ".join(map(markdown_text, row)) for row in (table.header, *table.rows))
    lines = [f"| {line} |\n" for line in (header, " | ".join(["---"] * len(table.header)), *rows)]
    return f"**{markdown_text(table.title)}**\n\n{''.join(lines)}"
