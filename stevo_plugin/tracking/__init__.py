"""From the checkpoints of a training run to a curve."""
