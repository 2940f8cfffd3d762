"""Simulated scenes and edited clips whose answers are known by construction."""
