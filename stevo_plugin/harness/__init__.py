"""Everything that knows pytest: collection, fixtures, scheduling, the report hook, the terminal."""
