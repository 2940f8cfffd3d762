"""Figures about runs: seeds, paired statistics, comparability, leaderboards and exports."""
