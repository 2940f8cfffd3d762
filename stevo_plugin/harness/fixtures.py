"""The public fixtures, which a user's conftest.py may override, and setting them up before the first item."""

from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType

import pytest

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.errors import SetupError
from stevo_plugin.evaluation.settings import EnsembleFactory, Settings
from stevo_plugin.harness._compat import early_fixtures, fixture_definitions, yield_to_overrides
from stevo_plugin.judges import Judge
from stevo_plugin.voting import Ensemble

_JUDGES = "stevo_judges"


def ensemble_fixtures(settings: Settings) -> ModuleType:
    """A plugin with `stevo_judges`, and `<criterion>_ensemble` for each criterion."""
    factory, plugin = EnsembleFactory(settings), ModuleType(f"{__name__}.ensembles")

    def stevo_judges() -> list[Judge]:
        """The judges that --stevo-judge names."""
        return factory.judges()

    def fixture_for(criterion: str) -> Callable[..., Ensemble]:
        def ensemble(stevo_judges: Sequence[Judge]) -> Ensemble:
            """Who votes on this criterion, how often, and how the votes are counted."""
            if criterion not in settings.criterion_judges:
                return factory.ensemble(criterion, stevo_judges)
            if stevo_judges != factory.judges():
                raise SetupError(
                    "--stevo-criterion-judge would bypass the stevo_judges fixture in conftest.py. "
                    f"Drop the option, and override {criterion}_ensemble there."
                )
            return factory.ensemble(criterion)

        return ensemble

    functions: dict[str, Callable[..., object]] = {_JUDGES: stevo_judges}
    functions |= {name: fixture_for(criterion) for name, criterion in _criteria_by_fixture(settings).items()}
    for name, function in functions.items():
        setattr(plugin, name, pytest.fixture(scope="session", name=name)(function))
    return plugin


def prefer_overrides(session: pytest.Session, settings: Settings) -> None:
    for name in (_JUDGES, *_criteria_by_fixture(settings)):
        yield_to_overrides(session, name, lambda function: function.__module__ == __name__)


def _criteria_by_fixture(settings: Settings) -> dict[str, str]:
    return {f"{criterion}_ensemble": criterion for criterion in (*CRITERIA, *settings.extra_criteria)}


def resolve_ensemble(item: pytest.Item, criterion: str) -> Ensemble:
    """The fixture's value as this item will see it, after the session's autouse fixtures have run."""
    assert isinstance(item, pytest.Function)
    wanted, definitions = f"{criterion}_ensemble", fixture_definitions(item)
    for name in (_JUDGES, wanted):
        _refuse_unseen_override(item, name)
        if name in definitions and (definitions[name].scope != "session" or definitions[name].params):
            raise SetupError(
                f"The {name} fixture must have one value for the whole run. "
                'Declare it with @pytest.fixture(scope="session") and no params.'
            )
    with early_fixtures(item) as value_of:
        try:
            for name in item.fixturenames:
                if name in definitions and definitions[name].scope == "session":
                    value_of(name)
            ensemble = value_of(wanted)
        except SetupError:
            raise
        except (Exception, pytest.fail.Exception, pytest.skip.Exception) as error:
            raise SetupError(
                f"The {wanted} fixture could not be set up: {type(error).__name__}: {error}"
            ) from error
    if not isinstance(ensemble, Ensemble):
        raise SetupError(
            f"The {wanted} fixture must return a stevo_plugin.voting.Ensemble, not {ensemble!r}."
        )
    return ensemble


def _refuse_unseen_override(item: pytest.Item, name: str) -> None:
    for plugin in item.config.pluginmanager.get_plugins():
        if not isinstance(plugin, ModuleType) or not hasattr(plugin, name):
            continue
        file = Path(getattr(plugin, "__file__", None) or "")
        if file.name == "conftest.py" and not item.path.is_relative_to(file.parent):
            raise SetupError(
                f"{file} overrides {name}, but applies only to the tests under its own folder. "
                "Move the fixture to the conftest.py of the folder that you run pytest from."
            )
