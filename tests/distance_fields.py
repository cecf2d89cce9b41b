"""Drawing vessels from distance fields, independently of the phantom generator. Lengths are in px of 1 µm."""

import numpy as np
from scipy.ndimage import gaussian_filter

from core.domain.enums import PointStatus
from core.domain.project import Project
from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.domain.stack import Stack
from core.segmentation.pipeline import segment_project


def make_grid(*shape):
    """Return the (*shape, axis) coordinates of every voxel."""
    return np.moveaxis(np.indices(shape), 0, -1).astype(float)


def compute_line_distance(points, origin, direction):
    return np.linalg.norm(np.cross(points - origin, direction), axis=-1) / np.linalg.norm(direction)


def draw_solid(depth):
    """Return the fraction of each voxel that lies in a solid, from the signed `depth` below its surface."""
    return np.clip(depth + 0.5, 0, 1)


def draw_wall(distance, inner_radius, outer_radius):
    return draw_solid(outer_radius - distance) - draw_solid(inner_radius - distance)


def segment_dye(dye, z_step=1, blur_px=1, **settings):
    """Image the (z, y, x) `dye` with blur and shot noise, and return the project of a search with `settings`."""
    intensity = gaussian_filter(dye.astype(float), blur_px)[::z_step]
    image = np.random.default_rng(0).poisson(2 + 50 * intensity).astype(np.uint16)
    return segment_project(Project(Stack(image[None], (z_step, 1, 1), "test")), RunConfig(Settings(**settings)))


def find_in_dye(dye, **options):
    """Return the only segment of `segment_dye`."""
    [segment] = segment_dye(dye, **options).segments
    return segment


def measure_radial_errors(segment, compute_distance, *radii):
    """Return the (border, section, point) errors, if `compute_distance` should give each border one of `radii`."""
    return abs(compute_distance(segment.get_surfaces()) - np.array(radii)[:, None, None])


def measure_mean_error(segment, compute_distance, *radii):
    """Return the mean of `measure_radial_errors` over the points that were measured rather than inferred."""
    is_measured = segment.status.swapaxes(0, 1) == PointStatus.MEASURED
    return measure_radial_errors(segment, compute_distance, *radii)[is_measured].mean()
