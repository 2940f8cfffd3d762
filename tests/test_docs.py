"""The manual leads only to pages, sections, options and commands that exist."""

import re
from functools import cache

import pytest
from markdown_it import MarkdownIt

from stevo_plugin.cli.main import _COMMANDS
from stevo_plugin.options import OPTIONS
from tests.support.samples import CHECKOUT
from tests.test_layers import LAYERS

README = CHECKOUT / "README.md"
REFERENCE = CHECKOUT / "docs/reference"
PAGES = [README, CHECKOUT / "CHANGELOG.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@cache
def tokens(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def anchors(page):
    """As GitHub makes them from the headings."""
    found = tokens(page)
    titles = [found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """Each relative link's file and anchor."""
    for token in tokens(page):
        if (target := token.attrGet("href") or token.attrGet("src")) and "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def code(page):
    return "\n".join(
        token.content for token in tokens(page) if token.type in ("code_inline", "code_block", "fence")
    )


@each_page
def test_every_link_resolves(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


@each_page
def test_every_option_that_is_named_exists(page):
    named = set(re.findall(r"--stevo-(\w[\w-]*)", page.read_text(encoding="utf-8")))
    assert named - OPTIONS.keys() == set()


@each_page
def test_every_command_that_is_named_exists(page):
    assert set(re.findall(r"(?<![\w.-])stevo ([a-z]+)", code(page))) - _COMMANDS.keys() == set()


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {README} - {file for file, _ in links(README)} == set()


def test_every_command_is_in_the_list_of_commands():
    listed = code(REFERENCE / "options.md")
    assert [name for name in _COMMANDS if f"stevo {name}" not in listed] == []


def test_every_option_is_in_the_list_of_options():
    listed = set(re.findall(r"--stevo-([\w-]+)", code(REFERENCE / "options.md")))
    assert OPTIONS.keys() - listed == set()


def table_rows(page, first_heading):
    """The cells of the table whose first column has this heading."""
    table = page.read_text(encoding="utf-8").split(f"| {first_heading} |")[1].split("\n\n")[0]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]


def test_the_table_of_layers_is_the_one_that_the_source_is_held_to():
    rows = table_rows(REFERENCE / "architecture.md", "Layer")
    assert [set(re.findall(r"`(\w+)`", row[0])) for row in rows] == LAYERS
