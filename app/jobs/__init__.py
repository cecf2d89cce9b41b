"""Background jobs on a QThread."""
