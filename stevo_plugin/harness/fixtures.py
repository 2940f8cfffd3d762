"""The public fixtures, which a user's conftest.py may override. They last for the whole run."""

from collections.abc import Sequence

import pytest

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.errors import SetupError
from stevo_plugin.harness.options import Options
from stevo_plugin.judges import Judge, make_judge
from stevo_plugin.voting import Ensemble


class Roster:
    """The judges and ensembles that the options ask for."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._made: dict[str, Judge] = {}

    def judges(self, specs: Sequence[str] = ()) -> list[Judge]:
        """One object for each judge, so that the criteria share its uploads."""
        specs = specs or self._options.judges
        for spec in specs:
            if spec not in self._made:
                self._made[spec] = make_judge(spec, self._options.judge_settings)
        return [self._made[spec] for spec in specs]

    def ensemble(self, criterion: str, judges: Sequence[Judge]) -> Ensemble:
        options = self._options
        if criterion in options.criterion_judges:
            if judges != self.judges():
                raise SetupError(
                    "--stevo-criterion-judge would bypass the stevo_judges fixture in conftest.py. "
                    f"Drop the option, and override {criterion}_ensemble there."
                )
            judges = self.judges(options.criterion_judges[criterion])
        mode = options.ensemble_mode or CRITERIA[criterion].mode
        return Ensemble(judges, size=options.ensemble_size, mode=mode)


ROSTER = pytest.StashKey[Roster]()


@pytest.fixture(scope="session")
def stevo_judges(pytestconfig: pytest.Config) -> list[Judge]:
    """The judges that --stevo-judge names."""
    return pytestconfig.stash[ROSTER].judges()


@pytest.fixture(scope="session")
def control_ensemble(pytestconfig: pytest.Config, stevo_judges: Sequence[Judge]) -> Ensemble:
    """Who votes on control: by default a majority of three."""
    return pytestconfig.stash[ROSTER].ensemble("control", stevo_judges)


@pytest.fixture(scope="session")
def artifact_ensemble(pytestconfig: pytest.Config, stevo_judges: Sequence[Judge]) -> Ensemble:
    """Who votes on artifacts: by default a majority of three."""
    return pytestconfig.stash[ROSTER].ensemble("artifact", stevo_judges)


@pytest.fixture(scope="session")
def coherence_ensemble(pytestconfig: pytest.Config, stevo_judges: Sequence[Judge]) -> Ensemble:
    """Who votes on coherence: by default three, of whom one yes is enough."""
    return pytestconfig.stash[ROSTER].ensemble("coherence", stevo_judges)


@pytest.fixture(scope="session")
def state_ensemble(pytestconfig: pytest.Config, stevo_judges: Sequence[Judge]) -> Ensemble:
    """Who votes on state evolution: by default a majority of three."""
    return pytestconfig.stash[ROSTER].ensemble("state", stevo_judges)


@pytest.fixture(scope="session")
def physics_ensemble(pytestconfig: pytest.Config, stevo_judges: Sequence[Judge]) -> Ensemble:
    """Who votes on physics: by default a majority of three."""
    return pytestconfig.stash[ROSTER].ensemble("physics", stevo_judges)
