"""Child processes, the log, user directories and the desktop entry."""
