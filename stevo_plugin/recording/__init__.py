"""Changing a run folder. Its summary holds figures and sentences, so this lies above both."""
