"""Measurements and quality checks of a segment."""
