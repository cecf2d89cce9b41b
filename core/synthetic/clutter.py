"""The objects in and around a phantom's vessel: neighboring tubes, fat cells, debris and clots."""

from dataclasses import dataclass, replace

import numpy as np

from core.synthetic.grid import BRIGHT_INTERIOR, DARK_INTERIOR, Grid, compute_voxel_coverage, find_index_range
from core.synthetic.parameters import PhantomParameters
from core.synthetic.rendering_parameters import RenderingParameters
from core.synthetic.sampling import sample_log_uniform
from core.synthetic.tube import Tube
from core.synthetic.tube_sampling import sample_tube
from core.utils.arrays import Floats, Pixels


@dataclass(frozen=True)
class Blob:
    """An ellipsoid whose axes are those of the specimen's grid."""

    center_px: tuple[float, float, float]
    """The axial position, row and column."""
    radii_px: Floats
    brightness: float
    rim_px: float = np.inf
    """The depth under the surface to which the blob is dyed. It is infinite for a solid blob."""

    def render(self, grid: Grid, dye: Floats, interior_labels: Pixels, rendering: RenderingParameters) -> None:
        """Overwrite the blob's voxels in `dye` and `interior_labels`, which both lie on `grid`."""
        index_ranges = []
        normalized_offsets = []
        for coordinates_px, center_px, radius_px in zip(grid, self.center_px, self.radii_px, strict=True):
            index_range = find_index_range(coordinates_px, center_px - radius_px, center_px + radius_px)
            if index_range.start == index_range.stop:
                return
            index_ranges.append(index_range)
            normalized_offsets.append(((coordinates_px[index_range] - center_px) / radius_px).astype(np.float32))
        box = tuple(index_ranges)
        axial, row, column = np.ix_(*normalized_offsets)
        mean_radius_px = float(self.radii_px.mean())
        depth_px = (1 - np.sqrt(axial**2 + row**2 + column**2)) * mean_radius_px

        coverage = compute_voxel_coverage(depth_px)
        dyed_coverage = coverage - compute_voxel_coverage(depth_px - self.rim_px)
        dye[box] += self.brightness * dyed_coverage - coverage * dye[box]

        box_labels = interior_labels[box]
        box_labels[depth_px > self.rim_px] = DARK_INTERIOR
        if self.rim_px == np.inf and mean_radius_px > rendering.min_bright_interior_radius_px:
            box_labels[(depth_px > 0) & (box_labels == 0)] = BRIGHT_INTERIOR


def sample_neighbors(tube: Tube, parameters: PhantomParameters, rng: np.random.Generator) -> list[Tube]:
    """Return `neighbor_count` tubes that run beside `tube`."""
    count = parameters.neighbor_count
    if parameters.neighbor_gap_px is None:
        return [_sample_neighbor(tube, parameters, rng) for _ in range(count)]
    turns = rng.random() + (rng.permutation(count) + rng.uniform(-0.2, 0.2, count)) / max(count, 1)
    return [_sample_adjacent_tube(tube, parameters, rng, turn % 1, parameters.neighbor_gap_px) for turn in turns]


def _sample_adjacent_tube(
    tube: Tube, parameters: PhantomParameters, rng: np.random.Generator, turn: float, gap_px: float
) -> Tube:
    """Return a similar tube at `gap_px` from `tube`, in the direction that is the fraction `turn` of a full circle."""
    scale = sample_log_uniform(rng, 0.5, parameters.max_neighbor_scale)
    neighbor_parameters = replace(
        parameters,
        radius_px=parameters.radius_px * scale,
        wall_px=parameters.wall_px * scale**0.5 * rng.uniform(0.7, 1.2),
        aspect_ratio=rng.uniform(1, 1.7),
        centerline_slope=0,
        collapse_ratio=1,
        valve_position_radii=None,
        branch_scale=0,
        brightness=parameters.brightness * sample_log_uniform(rng, 0.65, 1.35),
    )
    neighbor = sample_tube(neighbor_parameters, rng, tube.positions_px)
    direction = np.exp(2j * np.pi * turn)
    middle_index = len(tube.positions_px) // 2
    contact_radius_px = tube.radii[1, middle_index, int(turn * len(tube.angles))]
    neighbor_radius_px = neighbor.radii[1, middle_index, int((turn + 0.5) % 1 * len(neighbor.angles))]
    distance_px = contact_radius_px + neighbor_radius_px + gap_px + rng.exponential(1)
    # The neighbor winds around the vessel.
    drift_px = rng.normal(0, 0.25) * (tube.positions_px - tube.positions_px[middle_index])
    return replace(neighbor, centers=tube.centers + direction * (distance_px + 1j * drift_px))


def _sample_neighbor(tube: Tube, parameters: PhantomParameters, rng: np.random.Generator) -> Tube:
    """Return a tube that runs beside `tube` at a random angle, about in contact with it."""
    max_scale = parameters.max_neighbor_scale if parameters.has_packed_neighbors else 0.8
    scale = sample_log_uniform(rng, 0.3, max_scale)
    if parameters.neighbor_brightness:
        scale = rng.uniform(0.6, 1.1)
    # Packed tubes are alike in brightness.
    brightness_exponent = 1 if parameters.has_packed_neighbors else 4
    neighbor_parameters = replace(
        parameters,
        radius_px=max(3, parameters.radius_px * scale),
        wall_px=parameters.wall_px * scale**0.5 * rng.uniform(0.7, 1.3),
        aspect_ratio=rng.uniform(1, 1.5),
        centerline_slope=parameters.centerline_slope / 4,
        collapse_ratio=1,
        valve_position_radii=None,
        branch_scale=0,
        brightness=parameters.neighbor_brightness or sample_log_uniform(rng, 0.8, 1.2) ** brightness_exponent,
    )
    neighbor = sample_tube(neighbor_parameters, rng, tube.positions_px)

    middle_index = len(tube.positions_px) // 2
    contact_distance_px = neighbor_parameters.radius_px + neighbor_parameters.wall_px * rng.uniform(0.6, 1.1)
    gap_px = rng.exponential(2)
    center = _sample_point_near_wall(tube, middle_index, contact_distance_px + gap_px, rng)
    offset = center - tube.centers[middle_index]
    return replace(neighbor, centers=neighbor.centers + tube.centers + offset)


def sample_fat_cell(tube: Tube, parameters: PhantomParameters, rng: np.random.Generator) -> Blob:
    """Return a large blob, solid or hollow, just outside the wall of `tube`."""
    radius_px = max(3, parameters.radius_px * sample_log_uniform(rng, 0.1, 0.6))
    section_index = int(rng.integers(len(tube.positions_px)))
    distance_px = radius_px * rng.uniform(0.6, 1.5)
    point = _sample_point_near_wall(tube, section_index, distance_px, rng)
    return Blob(
        center_px=(tube.positions_px[section_index] + radius_px * rng.uniform(-0.5, 0.5), point.imag, point.real),
        rim_px=rng.uniform(1, 3) if rng.random() < 0.4 else np.inf,
        radii_px=radius_px * rng.uniform(0.8, 1.2, 3),
        brightness=sample_log_uniform(rng, 0.4, 2),
    )


def sample_debris(tube: Tube, parameters: PhantomParameters, rng: np.random.Generator) -> Blob:
    """Return a small solid blob inside or outside `tube`."""
    section_index = int(rng.integers(len(tube.positions_px)))
    distance_px = parameters.radius_px * rng.uniform(-1, 0.8)
    point = _sample_point_near_wall(tube, section_index, distance_px, rng)
    radius_px = sample_log_uniform(rng, 0.8, 1.5 + parameters.radius_px / 14)
    return Blob(
        center_px=(tube.positions_px[section_index], point.imag, point.real),
        radii_px=radius_px * rng.uniform(0.7, 1.4, 3),
        brightness=sample_log_uniform(rng, 0.4, 3),
    )


def sample_clot(tube: Tube, parameters: PhantomParameters, rng: np.random.Generator) -> Blob:
    """Return an elongated blob in the lumen of `tube` that is about as bright as the wall."""
    section_index = int(rng.integers(len(tube.positions_px)))
    radius_px = parameters.radius_px * rng.uniform(0.06, 0.22)
    distance_px = -parameters.wall_px - radius_px * rng.uniform(1, 2.5)
    point = _sample_point_near_wall(tube, section_index, distance_px, rng)
    if parameters.wall_level is None:
        brightness = parameters.brightness * rng.uniform(0.5, 1)
    else:
        brightness = parameters.wall_level + 0.1
    return Blob(
        center_px=(tube.positions_px[section_index], point.imag, point.real),
        radii_px=radius_px * rng.uniform(0.7, [5, 1.4, 1.4]),
        brightness=brightness,
    )


def _sample_point_near_wall(tube: Tube, section_index: int, distance_px: float, rng: np.random.Generator) -> complex:
    """Return a point at a random angle that lies `distance_px` outside the outer border, or inside if negative."""
    angle_index = rng.integers(len(tube.angles))
    radius_px = tube.radii[1, section_index, angle_index] + distance_px
    return complex(tube.centers[section_index] + radius_px * np.exp(1j * tube.angles[angle_index]))
