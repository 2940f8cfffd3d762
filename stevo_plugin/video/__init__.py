"""Video files, through PyAV: checks, frame sampling and pixel signals."""
