"""Positioning a tube in its field of view, and a straight specimen in the stack."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from core.synthetic.grid import Grid
from core.synthetic.parameters import PhantomParameters
from core.synthetic.pose import Pose
from core.synthetic.rendering_parameters import RenderingParameters
from core.synthetic.tube import Tube
from core.utils.arrays import Floats, Pixels

_ANGLE_STRIDE = 8
"""A subsample of the angles is enough to find the extent of a tube."""


def move_into_field(
    tube: Tube, parameters: PhantomParameters, rng: np.random.Generator, rendering: RenderingParameters
) -> tuple[Tube, tuple[float, float]]:
    """Return `tube` at a random position in the field of view, and the field's height and width in pixels."""
    outer_border = tube.get_borders()[:, 1]
    lower_corner = complex(outer_border.real.min(), outer_border.imag.min())
    size = complex(outer_border.real.max(), outer_border.imag.max()) - lower_corner
    padding_px = 2 * parameters.margin * parameters.outer_radius_px
    # A negative margin crops the rows only.
    height_px, width_px = parameters.field_px or (size.imag + padding_px, size.real + abs(padding_px))
    height_px = parameters.slab_px or height_px
    left_px = (width_px - size.real) * rng.uniform(*rendering.field_position)
    top_px = (height_px - size.imag) * rng.uniform(*rendering.field_position)
    return replace(tube, centers=tube.centers - lower_corner + complex(left_px, top_px)), (height_px, width_px)


def create_specimen_grid(tube: Tube, field_px: tuple[float, float], row_step_px: float, imaged_fraction: float) -> Grid:
    """Return a grid over `field_px` in each section of `tube`. Its rows end after `imaged_fraction` of the wall."""
    height_px, width_px = field_px
    if imaged_fraction < 1:
        midwall = tube.interpolate_midwall(tube.positions_px[:, None], tube.angles[::_ANGLE_STRIDE])
        height_px = float(np.quantile(midwall.imag, imaged_fraction))
    rows_px = row_step_px * np.arange(round(height_px / row_step_px), dtype=float)
    columns_px = np.arange(round(width_px), dtype=float)
    return Grid(tube.positions_px, rows_px, columns_px)


def sample_oblique_pose(
    tube: Tube, parameters: PhantomParameters, rng: np.random.Generator, rendering: RenderingParameters
) -> tuple[Pose, Floats]:
    """Return a tilted and bent pose, and the (z, y, x) extent in pixels of a stack around the middle `length_px`."""
    euler_angles_deg = [rng.uniform(0, 360), parameters.tilt_deg, rng.uniform(0, 360)]
    rotation = Rotation.from_euler("xyx", euler_angles_deg, degrees=True).as_matrix()
    middle_px = float(tube.positions_px.mean())
    bend_radius_px = parameters.bend_radii * parameters.midwall_radius_px
    pose = Pose(
        rotation @ Pose.from_axis(parameters.axis).basis,
        bend_position_px=middle_px,
        pivot_column_px=float(tube.centers.real.mean()) + bend_radius_px,
        bend_radius_px=bend_radius_px,
        half_bend_rad=np.radians(parameters.bend_deg) / 2,
    )
    is_in_stack = abs(tube.positions_px - middle_px) <= parameters.length_px / 2
    outer_border = tube.get_borders()[is_in_stack, 1, ::_ANGLE_STRIDE]
    surface_px = pose.to_stack(tube.positions_px[is_in_stack, None], outer_border).reshape(-1, 3)
    padding_px = max(parameters.margin, rendering.min_oblique_margin) * parameters.outer_radius_px / 2
    extent_px = np.ptp(surface_px, axis=0) + 2 * padding_px
    return replace(pose, translation_px=padding_px - surface_px.min(0)), extent_px


def resample_to_stack(
    dye: Floats, interior_labels: Pixels, pose: Pose, extent_px: Floats, z_step_px: float, fill_level: float
) -> tuple[Floats, Pixels]:
    """Resample `dye` and `interior_labels` from a straight specimen's grid of unit spacing to a (z, y, x) stack.

    Voxels outside the specimen's grid get the dye `fill_level` and no label.
    """
    shape = np.ceil(extent_px / (z_step_px, 1, 1)).astype(int).tolist()
    stack_dye = np.empty(shape, np.float32)
    stack_labels = np.empty(shape, np.uint8)
    for z in range(shape[0]):
        positions_px, points = pose.map_plane_to_specimen(z * z_step_px, shape[1:])
        coordinates = np.stack([positions_px, points.imag, points.real])
        map_coordinates(dye, coordinates, stack_dye[z], order=1, cval=fill_level)
        map_coordinates(interior_labels, coordinates, stack_labels[z], order=0)
    return stack_dye, stack_labels
