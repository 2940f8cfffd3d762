"""Bringing a run up to date with a call's videos, tasks and judges, so that two models never mix."""
