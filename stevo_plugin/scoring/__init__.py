"""The table of answers, and the figures and findings that are drawn from it."""
