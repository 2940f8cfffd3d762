"""The source's shape: who may import whom. Imports inside functions count too."""

import ast
from collections import Counter
from graphlib import TopologicalSorter

import pytest

from tests.support.samples import CHECKOUT

# A package imports only from itself and from the layers below it.
LAYERS = [
    {"eval", "benchmark_tests", "plugin", "__main__"},
    {"cli", "harness"},
    {"api"},
    {"tracking", "generation", "rewards"},
    {"evaluation"},
    {"web", "probes"},
    {"recording", "refusals"},
    {"reporting"},
    {"agreement"},
    {"gate"},
    {"scoring"},
    {"runs"},
    {"argument_parser"},
    {"option_values", "spelling"},
    {"options"},
    {"voting"},
    {"criteria"},
    {"judges"},
    {"benchmark"},
    {"video"},
]
ONLY_IN = {
    "pytest": {"plugin", "harness", "benchmark_tests"},
    "xdist": {"harness"},
    "execnet": {"harness"},
    "generation": {"generation", "api", "cli"},
    **{sdk: {"judges", "generation"} for sdk in ("google", "openai", "anthropic")},
}


@pytest.fixture(scope="module")
def trees():
    folders = ("stevo_plugin", "generation", "eval", "benchmark_tests")
    paths = [path.relative_to(CHECKOUT) for folder in folders for path in (CHECKOUT / folder).rglob("*.py")]
    names = [".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in paths]
    return {name: ast.parse((CHECKOUT / path).read_bytes()) for name, path in zip(names, paths, strict=True)}


@pytest.fixture(scope="module")
def imports(trees):
    def named(node):
        if isinstance(node, ast.Import):
            return [alias.name for alias in node.names]
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            return [
                name if (name := f"{node.module}.{each.name}") in trees else node.module
                for each in node.names
            ]
        return []

    return {
        module: {name for node in ast.walk(tree) for name in named(node)} for module, tree in trees.items()
    }


def package_of(module):
    return module.removeprefix("stevo_plugin.").partition(".")[0]


def depth(module):
    """Helpers at the top of the package, such as `errors`, lie below everything."""
    return next((number for number, layer in enumerate(LAYERS) if package_of(module) in layer), len(LAYERS))


def test_every_package_has_its_layer():
    packages = {path.parent.name for path in CHECKOUT.glob("stevo_plugin/*/__init__.py")}
    assert packages <= set().union(*LAYERS)


def test_imports_go_down(imports):
    upward = [
        f"{module} imports {name}"
        for module, names in imports.items()
        for name in names & imports.keys()
        if package_of(name) != package_of(module) and depth(name) <= min(depth(module), len(LAYERS) - 1)
    ]
    assert upward == []


def test_pytest_the_sdks_and_generation_stay_where_they_belong(imports):
    strays = [
        f"{module} imports {name}"
        for module, names in imports.items()
        for name in names
        if package_of(module) not in ONLY_IN.get(name.partition(".")[0], {package_of(module)})
    ]
    assert strays == []


def test_there_is_no_import_circle(imports):
    graph = {module: (names & imports.keys()) - {module} for module, names in imports.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)


def test_no_two_public_classes_share_a_name(trees):
    names = Counter(
        node.name for tree in trees.values() for node in tree.body if isinstance(node, ast.ClassDef)
    )
    names["Task"] -= 1  # what users call a task made in Python, beside the one read from a file
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []
