"""Collecting the benchmark's items and nothing else, under the same ids wherever the project is installed."""

import importlib.util
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import ModuleType

import pytest

import stevo_plugin
from stevo_plugin.benchmark.task import scene_of
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.harness.job import Address, Job
from stevo_plugin.harness.resolving import prefer_overrides

MODULE_ID = "benchmark_tests/test_criteria.py"
_SOURCE = Path(stevo_plugin.__file__).parent.parent / MODULE_ID


def address_of(item: pytest.Item) -> Address | None:
    callspec = getattr(item, "callspec", None)
    address = callspec.params.get("stevo_ruling") if callspec else None
    return address if isinstance(address, Address) else None


class Collection:
    """Hangs the benchmark's module under the working folder, so that the conftest.py there applies."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._wanted: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        config = session.config
        for name in CRITERIA:
            config.addinivalue_line("markers", f"{name}: STEVO-Bench's {name} criterion")
        if config.args_source is pytest.Config.ArgsSource.ARGS:
            self._wanted = _wanted_ids(config)
        config.args = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        if not isinstance(collector, pytest.Session):
            return None
        prefer_overrides(collector)
        root, here = collector.config.rootpath, collector.config.invocation_params.dir
        top = _Folder.from_parent(collector, path=root)
        top.module_path = (here if here.is_relative_to(root) else root) / MODULE_ID
        top.job = self._job
        return pytest.CollectReport(collector.nodeid, "passed", None, [top])

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "stevo_ruling" not in metafunc.fixturenames:
            return
        criterion, accounts = metafunc.function.__name__.removeprefix("test_"), self._job.accounts
        addresses = [
            Address(n, task_id, criterion) for n, each in enumerate(accounts) for task_id in each.cases
        ]
        seeds = [f"@{account.folder.name}" if len(accounts) > 1 else "" for account in accounts]
        ids = [address.task_id + seeds[address.account] for address in addresses]
        metafunc.parametrize("stevo_ruling", addresses, ids=ids, indirect=True)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        for wanted in self._wanted:
            if not any(_matches(item.nodeid, wanted) for item in items):
                raise pytest.UsageError(f"not found: {wanted}")
        if self._wanted:
            items[:] = [
                item for item in items if any(_matches(item.nodeid, wanted) for wanted in self._wanted)
            ]


class _Folder(pytest.Directory):
    module_path: Path
    job: Job

    def collect(self) -> Iterable[pytest.Collector]:
        path = self.path / self.module_path.relative_to(self.path).parts[0]
        child: _Folder | _Module
        if path == self.module_path:
            child = _Module.from_parent(self, path=path, nodeid=MODULE_ID)
            # Where no such file exists, pytest takes the path for a folder when it looks for conftest hooks.
            manager = self.config.pluginmanager
            manager._dirpath2confmods[path] = list(manager._getconftestmodules(self.path))
        else:
            child = _Folder.from_parent(self, path=path)
            child.module_path = self.module_path
        child.job = self.job
        return [child]


class _Module(pytest.Module):
    job: Job

    def _getobj(self) -> ModuleType:
        spec = importlib.util.spec_from_file_location("stevo_benchmark_tests", _SOURCE)
        assert spec is not None
        assert spec.loader is not None
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def funcnamefilter(self, name: str) -> bool:
        return name.startswith("test_") and name.removeprefix("test_") in self.job.options.criteria

    def classnamefilter(self, name: str) -> bool:
        return False

    def collect(self) -> Sequence[pytest.Item]:
        """A video's items stand together, and so do a scene's, to share an upload and a prediction."""
        scenes: dict[str, int] = {}
        places = {
            (number, task_id): (scenes.setdefault(scene_of(task_id), len(scenes)), number, position)
            for number, account in enumerate(self.job.accounts)
            for position, task_id in enumerate(account.cases)
        }
        placed = [
            (places[address.account, address.task_id], item)
            for item in super().collect()
            if isinstance(item, pytest.Item) and (address := address_of(item))
        ]
        return [item for _, item in sorted(placed, key=lambda pair: pair[0])]


def _wanted_ids(config: pytest.Config) -> list[str]:
    """Item ids among the arguments. A path in `addopts` is for the project's own tests."""
    wanted = []
    for argument in config.args:
        path, separator, rest = argument.partition("::")
        parts = (config.invocation_params.dir / path).parts
        if parts[-2:] == Path(MODULE_ID).parts or parts[-1] == Path(MODULE_ID).parent.name:
            wanted.append(MODULE_ID + separator + rest)
        elif argument in config.invocation_params.args and Path(*parts) != config.invocation_params.dir:
            raise pytest.UsageError(
                f"With --stevo-outputs, pytest runs the benchmark's items only, and {argument} is not one. "
                "Select them with -k, and give each folder of videos its own --stevo-outputs=DIR."
            )
    return wanted


def _matches(nodeid: str, wanted: str) -> bool:
    return nodeid == wanted or nodeid.startswith((f"{wanted}::", f"{wanted}["))
