"""The pytest door: collection, fixtures, xdist, the report hook and the terminal."""
