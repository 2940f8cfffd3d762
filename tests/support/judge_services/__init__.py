"""The parts of the stand-in judge server: one module a service."""
