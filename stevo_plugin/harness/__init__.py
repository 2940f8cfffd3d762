"""The pytest plugin itself: collection, fixtures, xdist, the report hook and the terminal."""
