"""Writing the input stacks of a batch, and reading its table."""

import csv

import numpy as np
import tifffile

_WALL_THICKNESS_PX = 5
_CENTER_Y_PX = 35


def make_tube_image(*tubes, plane_count=6):
    """Return a noisy (z, y, x) image of `tubes` along z, each given as (x of its center, radius of its lumen) in px."""
    _, y, x = np.indices((plane_count, 70, 130))
    wall_mask = np.zeros(x.shape, int)
    for center_x_px, radius_px in tubes:
        depth_px = np.hypot(y - _CENTER_Y_PX, x - center_x_px) - radius_px
        wall_mask += (depth_px > 0) & (depth_px < _WALL_THICKNESS_PX)
    return np.random.default_rng(0).poisson(3 + 40 * wall_mask).astype(np.uint8)


def write_ome_tiff(path, pixels, axes="ZYX", pixel_um=1, **metadata):
    """Write `pixels` with a z step of 1 µm."""
    path.parent.mkdir(parents=True, exist_ok=True)
    metadata |= {"axes": axes, "PhysicalSizeZ": 1, "PhysicalSizeY": pixel_um, "PhysicalSizeX": pixel_um}
    tifffile.imwrite(path, pixels, ome=True, photometric="minisblack", metadata=metadata)


def read_table_column(output_directory, column):
    with (output_directory / "table.csv").open(encoding="utf-8-sig") as file:
        return [row[column] for row in csv.DictReader(file)]


def read_inner_diameters(output_directory):
    """Return the mean inner diameter of each stack, rounded to an even number of µm."""
    names = read_table_column(output_directory, "stack")
    diameters_um = read_table_column(output_directory, "mean_inner_diameter_um")
    return {name: round(float(diameter_um) / 2) * 2 for name, diameter_um in zip(names, diameters_um, strict=True)}
