"""Surfaces, solids and label volumes of a segment."""
