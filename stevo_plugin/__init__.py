"""STEVO-Bench as a pytest plugin. Every pytest run imports this file, so it imports nothing."""

__version__ = "0.2.0"
