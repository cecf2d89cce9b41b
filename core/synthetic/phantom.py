"""A phantom: the image of a synthetic specimen, with its ground truth."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from core.domain.labels import LUMEN, WALL
from core.synthetic.microscope import add_haze, apply_jitter, apply_optical_blur, apply_shadow, simulate_detector
from core.synthetic.parameters import PhantomParameters
from core.synthetic.placement import create_specimen_grid, move_into_field, resample_to_stack, sample_oblique_pose
from core.synthetic.pose import Pose
from core.synthetic.rendering_parameters import DEFAULT_RENDERING_PARAMETERS, RenderingParameters
from core.synthetic.specimen import Specimen
from core.synthetic.tube import Tube
from core.synthetic.tube_sampling import sample_tube
from core.utils.arrays import Bools, Floats, Pixels, Triple


@dataclass(frozen=True)
class Phantom:
    """A synthetic image. `tube` and `pose` together are its ground truth."""

    parameters: PhantomParameters
    image: Pixels
    """(z, y, x), 8 bits."""
    tube: Tube
    pose: Pose
    interior_labels: Pixels
    """(z, y, x): `DARK_INTERIOR` or `BRIGHT_INTERIOR` inside the vessel, its neighbors and cells; otherwise zero."""

    @property
    def spacing_px(self) -> Triple:
        return (self.parameters.z_step_px, 1.0, 1.0)

    def contains(self, points_px: Floats) -> Bools:
        """Return whether each of the (..., 3) stack coordinates `points_px` lies in the image."""
        voxel_coordinates = points_px / self.spacing_px + 0.5
        return ((voxel_coordinates >= 0) & (voxel_coordinates <= self.image.shape)).all(-1)

    def render_labels(self) -> Pixels:
        """Return the ground truth as a (z, y, x) volume of `LUMEN`, `WALL` and zero."""
        labels = np.zeros(self.image.shape, np.uint8)
        for z, plane in enumerate(labels):
            positions_px, points = self.pose.map_plane_to_specimen(z * self.spacing_px[0], plane.shape)
            inner_distance, outer_distance = self.tube.compute_border_distances(positions_px, points)
            plane[:] = np.select([inner_distance < 0, outer_distance < 0], [LUMEN, WALL])
        return labels

    def get_seed_voxel(self) -> Triple:
        """Return the (z, y, x) index of the voxel that is nearest to the center of the vessel's middle section."""
        middle_index = len(self.tube.positions_px) // 2
        center_px = self.pose.to_stack(self.tube.positions_px[middle_index], self.tube.centers[middle_index])
        last_voxel = np.array(self.image.shape) - 1
        z, y, x = np.rint(center_px / self.spacing_px).clip(0, last_voxel).astype(int).tolist()
        return z, y, x


def make_phantom(
    parameters: PhantomParameters, rendering: RenderingParameters = DEFAULT_RENDERING_PARAMETERS
) -> Phantom:
    """Render a straight specimen, orient it in the stack and image it. Equal arguments give equal phantoms."""
    rng = np.random.default_rng([parameters.seed, 1])
    is_oblique = bool(parameters.tilt_deg or parameters.bend_deg)
    # A wall that is thinner than the z step must be blurred before it is sampled.
    z_oversampling = ceil(parameters.z_step_px) if parameters.axis or is_oblique else 1
    fine_z_step_px = parameters.z_step_px / z_oversampling

    length_px = parameters.length_px
    section_step_px: float = 1
    row_step_px: float = 1
    if is_oblique:
        length_px += rendering.oblique_extension_radii * (1 + parameters.margin) * parameters.outer_radius_px
    elif parameters.axis:
        row_step_px = fine_z_step_px
    else:
        section_step_px = fine_z_step_px
    section_count = max(1, round(length_px / section_step_px))

    tube = sample_tube(parameters, rng, section_step_px * np.arange(section_count, dtype=float))
    tube, field_px = move_into_field(tube, parameters, rng, rendering)
    grid = create_specimen_grid(tube, field_px, row_step_px, parameters.imaged_fraction)
    dye, interior_labels = Specimen(parameters, rng, grid, tube, rendering).render()

    if is_oblique:
        pose, extent_px = sample_oblique_pose(tube, parameters, rng, rendering)
        dye, interior_labels = resample_to_stack(
            dye, interior_labels, pose, extent_px, fine_z_step_px, parameters.tissue_level
        )
    else:
        pose = Pose.from_axis(parameters.axis)
        dye = np.moveaxis(dye, 0, parameters.axis)
        interior_labels = np.moveaxis(interior_labels, 0, parameters.axis)

    if parameters.shadow_transmission < 1:
        apply_shadow(dye, interior_labels, fine_z_step_px, parameters)
    apply_optical_blur(dye, fine_z_step_px, parameters, rendering)
    intensity = dye[::z_oversampling]
    if parameters.haze_level:
        add_haze(intensity, parameters, rng.spawn(1)[0], rendering)
    if parameters.jitter_px:
        shifts_px = apply_jitter(intensity, parameters, rng.spawn(1)[0])
        if not (parameters.axis or is_oblique):
            # The planes are the sections, so the true borders move with them.
            tube = replace(tube, centers=tube.centers + shifts_px)
    image = simulate_detector(intensity, parameters, rng, rendering)
    return Phantom(parameters, image, tube, pose, interior_labels[::z_oversampling])
