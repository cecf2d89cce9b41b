"""Hold-out validation, cross-validation and their statistics."""
