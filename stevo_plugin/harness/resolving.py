"""Setting up the ensemble fixtures before the first item runs. This leans on pytest's internals."""

from collections.abc import Iterable
from pathlib import Path
from typing import cast

import pytest
from _pytest.skipping import evaluate_skip_marks, evaluate_xfail_marks

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.errors import SetupError
from stevo_plugin.harness import fixtures
from stevo_plugin.voting import Ensemble

PUBLIC_FIXTURES = ("stevo_judges", *(f"{name}_ensemble" for name in CRITERIA))


def prefer_overrides(session: pytest.Session) -> None:
    """Ours are registered late, and would otherwise win over those in a user's plugin module."""
    for name in PUBLIC_FIXTURES:
        definitions = session._fixturemanager._arg2node2fixturedefs.get(name, {}).get(session, [])
        definitions.sort(
            key=lambda definition: definition.func.__module__ == fixtures.__name__
        )  # the first wins


def _refuse_unseen_overrides(item: pytest.Item, names: Iterable[str]) -> None:
    for conftest in item.config.pluginmanager._conftest_plugins:
        file = Path(conftest.__file__ or "")
        unseen = [name for name in names if hasattr(conftest, name)]
        if unseen and not item.path.is_relative_to(file.parent):
            raise SetupError(
                f"{file} overrides {unseen[0]}, but applies only to the tests under its own folder. "
                "Move the fixture to the conftest.py of the folder that you run pytest from."
            )


def will_run(item: pytest.Item) -> bool:
    try:
        expected_failure = evaluate_xfail_marks(item)
        return evaluate_skip_marks(item) is None and (expected_failure is None or expected_failure.run)
    except pytest.fail.Exception:  # a broken condition, which pytest reports as that item's error
        return False


def resolve_ensemble(item: pytest.Item, criterion: str) -> Ensemble:
    """The fixture's value as this item will see it, after the session's autouse fixtures have run."""
    assert isinstance(item, pytest.Function)
    wanted = f"{criterion}_ensemble"
    _refuse_unseen_overrides(item, ("stevo_judges", wanted))
    definitions = item._fixtureinfo.name2fixturedefs
    for name in ("stevo_judges", wanted):
        if name in definitions and (definitions[name][-1].scope != "session" or definitions[name][-1].params):
            raise SetupError(
                f"The {name} fixture must have one value for the whole run. "
                'Declare it with @pytest.fixture(scope="session") and no params.'
            )
    state = item.session._setupstate
    state.setup(cast(pytest.Item, item.session))
    state.stack[item] = ([], None)  # only an item that is being set up may ask for fixtures
    try:
        for name in item.fixturenames:
            if name in definitions and definitions[name][-1].scope == "session":
                item._request.getfixturevalue(name)
        ensemble = item._request.getfixturevalue(wanted)
    except SetupError:
        raise
    except (Exception, pytest.fail.Exception, pytest.skip.Exception) as error:
        raise SetupError(
            f"The {wanted} fixture could not be set up: {type(error).__name__}: {error}"
        ) from error
    finally:
        del state.stack[item]
        item._initrequest()
    if not isinstance(ensemble, Ensemble):
        raise SetupError(
            f"The {wanted} fixture must return a stevo_plugin.voting.Ensemble, not {ensemble!r}."
        )
    return ensemble
