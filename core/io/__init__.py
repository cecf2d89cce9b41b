"""Reading stacks and labels, and reading and writing project and checkpoint files."""
