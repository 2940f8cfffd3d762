"""One module for each way to obtain a video."""
