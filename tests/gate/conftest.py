import pytest

from stevo_plugin.gate.decision import evaluate_gate
from stevo_plugin.gate.spec import parse_gate
from stevo_plugin.refusals.gate import check_gate
from stevo_plugin.reporting.gate import gate_report
from tests.support.simulated_runs import save


@pytest.fixture
def path_of(tmp_path):
    return lambda run: save(run, tmp_path)


@pytest.fixture
def path_in_memory(tmp_path, monkeypatch):
    """In place of `path_of`, for tests of the decision: saving and loading take longer than deciding."""
    runs = {}

    def keep(run):
        run.folder = tmp_path / run.name
        run.folder.mkdir(exist_ok=True)
        runs[run.folder] = run
        return run.folder

    monkeypatch.setattr("stevo_plugin.gate.spec.load_run", runs.__getitem__)
    return keep


@pytest.fixture
def spec_of(path_of):
    """Gate options with their defaults. A baseline is a path, or a run that is saved first."""

    def parse(*, baselines=(), **options):
        defaults = {"minimums": [], "metrics": None, "margins": [], "allow_missing": 0}
        paths = [path_of(each) if hasattr(each, "judgings") else each for each in baselines]
        return parse_gate(baselines=paths, **{**defaults, "allow_protocol_change": False, **options})

    return parse


@pytest.fixture
def gate(spec_of):
    """Check and decide, as every caller does."""

    def decide(*runs, selection=None, unfinished=None, **options):
        spec = spec_of(**options)
        check_gate(spec, runs, selection)
        return gate_report(evaluate_gate(spec, runs, selection, unfinished=unfinished))

    return decide
