"""The top-level windows and the dock layout."""
