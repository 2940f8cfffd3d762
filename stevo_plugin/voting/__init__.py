"""From questions to verdicts: ensembles, the vote store, look-ahead, limits and the budget."""

from stevo_plugin.voting.ensemble import Ensemble

__all__ = ["Ensemble"]
