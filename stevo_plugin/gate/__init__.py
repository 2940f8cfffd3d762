"""Deciding a release: floors, and a paired test against a baseline."""
