"""The manual leads only to pages, sections, options and commands that exist, and its examples load."""

import re
from datetime import date
from functools import cache

import pytest
from markdown_it import MarkdownIt

from generation.stevo_generation.registry import load_registry
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.benchmark.task_check import slips_in
from stevo_plugin.cli.main import _COMMANDS
from stevo_plugin.criteria.extra import load_extra_criteria
from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.judges import Tokens, make_judge
from stevo_plugin.judges.prices import Prices
from stevo_plugin.options import OPTIONS
from tests.support.own_tasks import write_own_task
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


def test_the_table_of_metrics_maps_each_name_to_its_key():
    rows = table_rows(REFERENCE / "scores.md", "Metric")
    metrics = PROTOCOLS["paper"].metrics
    assert {row[1].strip("`"): row[0] for row in rows} == {key: each.title for key, each in metrics.items()}


def test_the_architecture_names_only_files_that_exist():
    source = re.findall(r"\w+/[\w/]+\.py", code(REFERENCE / "architecture.md"))
    roots = (CHECKOUT, CHECKOUT / "stevo_plugin")
    assert source
    assert [path for path in source if not any((root / path).exists() for root in roots)] == []


def saved_example(page, file):
    """The page's first YAML example, as the file that a reader would make of it."""
    example = next(token for token in tokens(REFERENCE / page) if token.info == "yaml")
    file.parent.mkdir(exist_ok=True)
    file.write_text(example.content, encoding="utf-8")
    return file


def test_the_example_task_has_no_slip(tmp_path):
    write_own_task(tmp_path, "cat")
    saved_example("tasks.md", tmp_path / "cat/cat.yaml")
    assert slips_in(load_tasks(tmp_path)["cat"], camera=False) == []


def test_the_example_prices_load(tmp_path):
    prices = Prices.load(saved_example("judges.md", tmp_path / "prices.yaml"), today=date(2026, 12, 1))
    assert prices.cost(make_judge("openai:my-model"), Tokens(input=1000, output=1000)) == pytest.approx(0.014)


def test_the_example_criterion_loads(tmp_path):
    assert list(load_extra_criteria(saved_example("extending.md", tmp_path / "mine.yaml"))) == ["same_object"]


@pytest.mark.parametrize("page", ["generating.md", "scripts.md"])
def test_the_example_model_loads(page, tmp_path):
    registry = load_registry(saved_example(page, tmp_path / "models.yaml"))
    assert (list(registry.models), registry.notices) == (["mine"], ())
