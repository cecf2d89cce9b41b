"""Solving the borders along a track at full resolution."""
