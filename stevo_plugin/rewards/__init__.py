"""Rewards for a training loop: a `Scorer` judges rollouts from memory, stage by stage."""
