from tests.support.project import project  # noqa: F401
from tests.support.workspace import no_waiting, workspace  # noqa: F401
