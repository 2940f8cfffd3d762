from tests.support.workspace import no_waiting, workspace  # noqa: F401
