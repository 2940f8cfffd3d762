"""The simulated scenes, one module a category. Each is a picture as a function of its own clock."""
