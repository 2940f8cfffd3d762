"""Figures and findings as sentences and tables. No layer below this one words them."""
