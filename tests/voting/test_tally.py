from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stevo_plugin.criteria.criterion import MODES
from stevo_plugin.voting.ensemble import Tally

RULES = {"majority": lambda votes: 2 * sum(votes) > len(votes), "unanimous": all, "unanimous_true": any}


def vote_with_early_stopping(votes, mode):
    tally = Tally(0, 0, len(votes))
    while needed := tally.still_needed(mode):
        cast = tally.cast + needed
        tally = Tally(sum(votes[:cast]), cast, len(votes))
    return tally


@pytest.mark.parametrize("mode", MODES)
def test_every_small_vote_ends_as_if_all_were_cast_and_casts_none_in_vain(mode):
    for size in range(1, 10):
        for votes in product([False, True], repeat=size):
            tally = vote_with_early_stopping(votes, mode)
            assert tally.verdict(mode) == RULES[mode](votes)
            before, rest = votes[: tally.cast - 1], size - tally.cast + 1
            assert RULES[mode](before + (True,) * rest) != RULES[mode](before + (False,) * rest)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.booleans(), min_size=1, max_size=101), st.sampled_from(MODES))
def test_any_vote_ends_as_if_all_were_cast(votes, mode):
    assert vote_with_early_stopping(votes, mode).verdict(mode) == RULES[mode](votes)


def test_an_open_vote_has_no_verdict():
    assert Tally(yes=1, cast=2, planned=3).verdict("majority") is None
