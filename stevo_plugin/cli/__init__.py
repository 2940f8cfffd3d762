"""The `stevo` command, one module a subcommand."""
