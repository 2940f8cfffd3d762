"""The run folder: its layout, and reading its summary, task reports and labels."""
