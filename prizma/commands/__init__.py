"""One module for each `prizma` command. Each has `configure(parser)` and `run(arguments)`."""
