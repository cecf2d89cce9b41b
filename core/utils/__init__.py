"""Errors, progress, parallelism, caching and formatting. Nothing here knows about vessels."""
