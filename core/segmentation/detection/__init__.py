"""Locating a vessel: the 3D detector's votes, the centerline graph, a route through it, and the first guide."""
