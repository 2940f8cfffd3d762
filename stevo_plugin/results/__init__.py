"""What comes out: the run folder, the summary, statistics, gates and agreement."""
