"""What tenacity's callbacks ask of a retry."""

import tenacity


def last_error(state: tenacity.RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None
