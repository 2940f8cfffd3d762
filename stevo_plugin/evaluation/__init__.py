"""The engine behind pytest, the Python API and the `stevo` command. It knows none of them."""
