"""What the pixels alone say about a clip: when it is hidden, what changed meanwhile, and its cuts."""
