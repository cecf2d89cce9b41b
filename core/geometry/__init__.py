"""Contours, section frames, triangle meshes and radial basis functions, on plain arrays."""
