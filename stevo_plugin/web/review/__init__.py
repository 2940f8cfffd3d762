"""The labelling server. Nothing that names a model, a run or a file, and no verdict, leaves it."""
