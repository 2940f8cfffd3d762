"""A run's HTML report: one file that opens from disk."""
