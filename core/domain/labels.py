"""The voxel values of a label volume. The background is 0."""

LUMEN = 1
WALL = 2
