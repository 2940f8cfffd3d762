"""Generates the videos. The name is its own because `generation` may also be a folder of the user."""
