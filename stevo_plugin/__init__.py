"""STEVO-Bench as a pytest plugin. Every pytest run imports this file, so it imports nothing."""

__version__ = "0.3.0"
