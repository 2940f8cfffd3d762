"""The run folder: results, the summary, task reports, labels and merging."""
