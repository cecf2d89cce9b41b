"""Overlap and distances between a segment and its ground truth."""
