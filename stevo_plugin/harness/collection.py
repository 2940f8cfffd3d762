"""Collecting the benchmark's items and nothing else, under the same ids wherever the project is installed."""

import re
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from types import ModuleType

import pytest

import stevo_plugin
from stevo_plugin.evaluation.job import TESTS_FILE, ItemKey, Job
from stevo_plugin.harness._compat import LoadedModule
from stevo_plugin.harness.fixtures import prefer_overrides
from stevo_plugin.harness.markers import TaskMarkers

_SOURCE = Path(stevo_plugin.__file__).parent.parent / TESTS_FILE
_ITEM_FIXTURE = "stevo_item"


def key_of(item: pytest.Item) -> ItemKey | None:
    callspec = getattr(item, "callspec", None)
    key = callspec.params.get(_ITEM_FIXTURE) if callspec else None
    return key if isinstance(key, ItemKey) else None


class Collection:
    """Hangs the benchmark's module under the working folder, so that the conftest.py there applies."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._wanted: list[str] = []
        self._markers = TaskMarkers(job)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        config = session.config
        LoadedModule.require_support(config)
        self._markers.register(config)
        if config.args_source is pytest.Config.ArgsSource.ARGS:
            self._wanted = _wanted_ids(config)
        config.args = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        if not isinstance(collector, pytest.Session):
            return None
        prefer_overrides(collector, self._job.settings)
        root, here = collector.config.rootpath, collector.config.invocation_params.dir
        top = _Folder.from_parent(collector, path=root)
        top.module_path = (here if here.is_relative_to(root) else root) / TESTS_FILE
        top.job = self._job
        return pytest.CollectReport(collector.nodeid, "passed", None, [top])

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if _ITEM_FIXTURE in metafunc.fixturenames:
            criterion = metafunc.definition.name.removeprefix("test_")
            keys = [key for key in self._job.item_keys() if key.criterion == criterion]
            metafunc.parametrize(_ITEM_FIXTURE, keys, ids=list(map(self._job.label, keys)), indirect=True)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None]:
        for wanted in self._wanted:
            if not any(_matches(item.nodeid, wanted) for item in items):
                raise pytest.UsageError(f"not found: {wanted}")
        if self._wanted:
            items[:] = [item for item in items if any(_matches(item.nodeid, each) for each in self._wanted)]
        # -k matches markers too, and `-k block` must not start to select every task with a blocker.
        early = self._markers.names
        if config.option.keyword:
            early = early.intersection(re.findall(r"[\w-]+", config.option.markexpr))
        self._mark(items, early)
        result = yield
        self._mark(items, self._markers.names - early)
        return result

    def _mark(self, items: Sequence[pytest.Item], names: set[str]) -> None:
        if not names:
            return
        marks = {name: getattr(pytest.mark, name) for name in names}
        for item in items:
            if key := key_of(item):
                for name in marks.keys() & self._markers.of(self._job.case(key)):
                    item.add_marker(marks[name])


class _Folder(pytest.Directory):
    module_path: Path
    job: Job

    def collect(self) -> Iterable[pytest.Collector]:
        path = self.path / self.module_path.relative_to(self.path).parts[0]
        child: _Folder | _Module
        if path == self.module_path:
            child = _Module.from_parent(self, path=path, nodeid=TESTS_FILE)
            child.use(_load_tests(self.job), beside=self.path)
        else:
            child = _Folder.from_parent(self, path=path)
            child.module_path = self.module_path
        child.job = self.job
        return [child]


def _load_tests(job: Job) -> ModuleType:
    module = ModuleType("stevo_benchmark_tests")
    module.__file__ = str(_SOURCE)
    # `python -O` would drop the assertions.
    exec(compile(_SOURCE.read_bytes(), _SOURCE, "exec", optimize=0), vars(module))
    for name, extra in job.settings.extra_criteria.items():
        setattr(module, f"test_{name}", module.extra_test(name, good=extra.good))
    return module


class _Module(LoadedModule):
    job: Job

    def funcnamefilter(self, name: str) -> bool:
        return name.startswith("test_") and name.removeprefix("test_") in self.job.settings.criteria

    def classnamefilter(self, name: str) -> bool:
        return False

    def collect(self) -> Sequence[pytest.Item]:
        items = {
            key: item for item in super().collect() if isinstance(item, pytest.Item) and (key := key_of(item))
        }
        tested = {key.criterion for key in items}
        if items and (lacking := [name for name in self.job.settings.criteria if name not in tested]):
            raise self.CollectError(
                f"{TESTS_FILE} needs a function test_{lacking[0]} that takes {_ITEM_FIXTURE}."
            )
        return [items[key] for key in self.job.item_keys()]


def _wanted_ids(config: pytest.Config) -> list[str]:
    """Item ids among the arguments. A path in `addopts` is for the project's own tests."""
    wanted = []
    for argument in config.args:
        path, separator, rest = argument.partition("::")
        parts = (config.invocation_params.dir / path).parts
        if parts[-2:] == Path(TESTS_FILE).parts or parts[-1] == Path(TESTS_FILE).parent.name:
            wanted.append(TESTS_FILE + separator + rest)
        elif argument in config.invocation_params.args and Path(*parts) != config.invocation_params.dir:
            raise pytest.UsageError(
                f"With --stevo-outputs, pytest runs the benchmark's items only, and {argument} is not one. "
                "Select them with -k, and give each folder of videos its own --stevo-outputs=DIR."
            )
    return wanted


def _matches(nodeid: str, wanted: str) -> bool:
    return nodeid == wanted or nodeid.startswith((f"{wanted}::", f"{wanted}["))
