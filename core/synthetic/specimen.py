"""Rendering the dye of a straight specimen on a grid, before it is imaged."""

from typing import NamedTuple

import numpy as np

from core.synthetic.clutter import sample_clot, sample_debris, sample_fat_cell, sample_neighbors
from core.synthetic.grid import BRIGHT_INTERIOR, DARK_INTERIOR, Grid, compute_voxel_coverage, find_index_range
from core.synthetic.parameters import PhantomParameters
from core.synthetic.rendering_parameters import RenderingParameters
from core.synthetic.sampling import Bounds, sample_log_uniform
from core.synthetic.stain_structure import StainNoise, StainStructure
from core.synthetic.texture import Texture
from core.synthetic.tube import Tube, Valve, compute_obliquity
from core.utils.arrays import Floats, Pixels

__all__ = ["BRIGHT_INTERIOR", "DARK_INTERIOR", "Specimen"]

_CHUNK_VOXEL_COUNT = 300_000
_NEIGHBOR_PADDING_PX = 2
_EPSILON = 1e-6


class _TubeFields(NamedTuple):
    """A tube's values at each (section, row, column) voxel."""

    inner_depth_px: Floats
    """The distance inside the inner border. It is negative outside."""
    outer_depth_px: Floats
    """The distance inside the outer border."""
    wall_dye: Floats
    """The dye of the wall at the voxel's angle."""


class Specimen:
    """A vessel among neighbors, fat cells, debris and tissue. The constructor makes all random draws."""

    def __init__(
        self,
        parameters: PhantomParameters,
        rng: np.random.Generator,
        grid: Grid,
        tube: Tube,
        rendering: RenderingParameters,
    ) -> None:
        self._parameters = parameters
        self._grid = grid
        self._tube = tube
        self._rendering = rendering
        radius_px = parameters.radius_px
        extent_px = [float(coordinates_px[-1]) for coordinates_px in grid]

        grain_scale_px = sample_log_uniform(rng, *rendering.grain_scale_px)
        max_tissue_scale_px = rendering.max_tissue_scale_px + radius_px * rendering.max_tissue_scale_per_radius
        tissue_scale_px = sample_log_uniform(rng, rendering.min_tissue_scale_px, max_tissue_scale_px)
        self._grain_texture = Texture(rng, extent_px, [grain_scale_px] * 3)
        axial_scale_px = tissue_scale_px * sample_log_uniform(rng, *rendering.tissue_elongation)
        self._tissue_texture = Texture(rng, extent_px, [axial_scale_px, tissue_scale_px, tissue_scale_px])
        self._tissue_contrast = min(rng.uniform(*rendering.tissue_contrast), parameters.max_tissue_contrast)
        max_decay_px = rendering.max_loose_tissue_decay_px + radius_px * rendering.max_loose_tissue_decay_per_radius
        self._loose_tissue_decay_px = sample_log_uniform(rng, rendering.min_loose_tissue_decay_px, max_decay_px)
        self._wall_gradient = _sample_or_zero(rng, rendering.wall_gradient, rendering.wall_gradient_probability)
        self._interior_contrast = _sample_or_zero(
            rng, rendering.interior_contrast, rendering.interior_texture_probability
        )
        self._clearance_px = _sample_or_zero(rng, rendering.clearance_px, rendering.clearance_probability)
        if parameters.clearance_px is not None:
            self._clearance_px = parameters.clearance_px
        if parameters.is_regular or not parameters.wall_px:
            self._wall_gradient = 0
        self._structure = StainStructure(parameters, rng.spawn(1)[0], extent_px)

        self._neighbors = sample_neighbors(tube, parameters, rng)
        self._fat_cells = [sample_fat_cell(tube, parameters, rng) for _ in range(parameters.fat_cell_count)]
        self._debris = [sample_debris(tube, parameters, rng) for _ in range(parameters.debris_count)]
        self._leakage_decay_px = max(1, radius_px * rng.uniform(*rendering.leakage_decay_radii))
        self._clots = [sample_clot(tube, parameters, rng) for _ in range(parameters.clot_count)]

        self._region_layers: list[tuple[Texture, float]] = []
        if parameters.tissue_region_contrast:
            for _ in range(rendering.tissue_region_layer_count):
                scale_px = radius_px * sample_log_uniform(rng, *rendering.tissue_region_scale_radii)
                texture = Texture(rng, extent_px, [scale_px] * 3)
                level_change = parameters.tissue_region_contrast * rng.uniform(-1, 1)
                self._region_layers.append((texture, level_change))

    def render(self) -> tuple[Floats, Pixels]:
        """Return the dye and the interior labels, both as (section, row, column)."""
        shape = [len(coordinates_px) for coordinates_px in self._grid]
        section_count, row_count, column_count = shape
        dye = np.empty(shape, np.float32)
        interior_labels = np.zeros(shape, np.uint8)
        chunk_section_count = max(1, _CHUNK_VOXEL_COUNT // (row_count * column_count))
        for start in range(0, section_count, chunk_section_count):
            sections = slice(start, start + chunk_section_count)
            self._render_chunk(sections, dye[sections], interior_labels[sections])
        return dye, interior_labels

    def _render_chunk(self, sections: slice, dye: Floats, interior_labels: Pixels) -> None:
        """Fill `dye` and `interior_labels`, which hold `sections` only. Later objects cover earlier ones."""
        parameters = self._parameters
        rendering = self._rendering
        grid = self._grid._replace(positions_px=self._grid.positions_px[sections])
        tissue_noise = self._tissue_texture.evaluate(*grid)
        stain_noise = self._structure.evaluate_noise(grid)
        vessel_fields = self._compute_vessel_fields(sections, grid)

        self._render_tissue(grid, tissue_noise, vessel_fields.outer_depth_px, dye)
        for fat_cell in self._fat_cells:
            fat_cell.render(grid, dye, interior_labels, rendering)
        for neighbor in self._neighbors:
            self._render_neighbor(neighbor, sections, stain_noise, dye, interior_labels)
        if parameters.brightness:
            self._render_tube(vessel_fields, stain_noise, dye, interior_labels)
            self._structure.render_lumen_contents(self._tube, grid, vessel_fields.inner_depth_px, dye)
        for clot in self._clots:
            # A clot is part of the lumen, so its labels are discarded.
            clot.render(grid, dye, np.zeros_like(interior_labels), rendering)

        interior_contrast = np.where(interior_labels > 0, self._interior_contrast, 0.0)
        max_deviation = rendering.max_interior_deviation
        dye *= 1 + interior_contrast * tissue_noise.clip(-max_deviation, max_deviation)
        if self._tube.valve:
            self._render_leaflets(self._tube.valve, sections, vessel_fields.inner_depth_px, dye)
        if parameters.grain_contrast:
            dye *= np.maximum(1 + parameters.grain_contrast * self._grain_texture.evaluate(*grid), 0)
        for particle in self._debris:
            particle.render(grid, dye, interior_labels, rendering)

    def _compute_vessel_fields(self, sections: slice, grid: Grid) -> _TubeFields:
        """Return the fields of the union of the vessel and its branch."""
        tube = self._tube
        fields = _compute_tube_fields(tube, sections, grid.rows_px, grid.columns_px, self._parameters)
        if not tube.branch:
            return fields
        branch_depth_px = tube.compute_branch_depth(grid.positions_px[:, None, None], grid.section_points)
        return fields._replace(
            inner_depth_px=np.maximum(fields.inner_depth_px, branch_depth_px),
            outer_depth_px=np.maximum(fields.outer_depth_px, branch_depth_px + tube.branch.wall_px),
        )

    def _render_tissue(self, grid: Grid, tissue_noise: Floats, outer_depth_px: Floats, dye: Floats) -> None:
        parameters = self._parameters
        rendering = self._rendering
        dye[:] = parameters.tissue_level * np.maximum(1 + self._tissue_contrast * tissue_noise, 0)
        for texture, level_change in self._region_layers:
            dye += np.where(texture.evaluate(*grid) > rendering.tissue_region_threshold, level_change, 0.0)
        np.maximum(dye, 0, out=dye)
        if parameters.loose_tissue_level:
            decay = np.exp(np.minimum(outer_depth_px, 0) / self._loose_tissue_decay_px)
            contrast = rendering.loose_tissue_contrast_gain * self._tissue_contrast
            density = rendering.loose_tissue_density + contrast * tissue_noise
            dye += parameters.loose_tissue_level * decay * np.clip(density, 0, rendering.max_loose_tissue_density)
            if parameters.fiber_level:
                fibers = np.maximum(1 - abs(tissue_noise) / rendering.fiber_half_width, 0)
                dye += parameters.fiber_level * np.sqrt(decay) * fibers

    def _render_neighbor(
        self, neighbor: Tube, sections: slice, noise: StainNoise, dye: Floats, interior_labels: Pixels
    ) -> None:
        """Render `neighbor` within its bounding box."""
        _, rows_px, columns_px = self._grid
        centers = neighbor.centers[sections]
        radius_px = neighbor.radii[1, sections].max() + _NEIGHBOR_PADDING_PX
        rows = find_index_range(rows_px, centers.imag.min() - radius_px, centers.imag.max() + radius_px)
        columns = find_index_range(columns_px, centers.real.min() - radius_px, centers.real.max() + radius_px)
        if dye[:, rows, columns].size:
            fields = _compute_tube_fields(neighbor, sections, rows_px[rows], columns_px[columns], self._parameters)
            self._render_tube(
                fields, noise.crop(rows, columns), dye[:, rows, columns], interior_labels[:, rows, columns]
            )

    def _render_tube(self, fields: _TubeFields, noise: StainNoise, dye: Floats, interior_labels: Pixels) -> None:
        wall_level = self._parameters.wall_level
        if wall_level is None:
            self._render_dyed_wall(fields, noise, dye)
            lumen_label = DARK_INTERIOR
        else:
            self._render_dyed_lumen(fields, noise, wall_level, dye)
            lumen_label = BRIGHT_INTERIOR
        tube_labels = np.where(fields.inner_depth_px > 0, np.uint8(lumen_label), np.uint8(0))
        np.copyto(interior_labels, tube_labels, where=fields.outer_depth_px > 0)

    def _render_dyed_lumen(self, fields: _TubeFields, noise: StainNoise, wall_level: float, dye: Floats) -> None:
        """Render a wall of `wall_level` around a lumen that has the mean of each section's `wall_dye`."""
        lumen_coverage = compute_voxel_coverage(fields.inner_depth_px)
        tube_coverage = compute_voxel_coverage(fields.outer_depth_px)
        lumen_level = fields.wall_dye.mean((1, 2), keepdims=True)
        lumen_level = self._structure.apply_plasma_structure(lumen_level, fields.inner_depth_px, noise)
        dye += tube_coverage * (wall_level - dye) + lumen_coverage * (lumen_level - wall_level)

    def _render_dyed_wall(self, fields: _TubeFields, noise: StainNoise, dye: Floats) -> None:
        inner_depth_px, outer_depth_px, wall_dye = fields
        lumen_level = self._parameters.lumen_level
        leakage_level = self._parameters.leakage_level
        lumen_coverage = compute_voxel_coverage(inner_depth_px)
        wall_coverage = compute_voxel_coverage(outer_depth_px) - lumen_coverage
        if self._wall_gradient:
            # From 0 at the inner border to 1 at the outer.
            wall_fraction = np.clip(inner_depth_px / np.minimum(inner_depth_px - outer_depth_px, -_EPSILON), 0, 1)
            wall_dye = wall_dye * (1 + self._wall_gradient * (wall_fraction - 0.5))
        wall_dye = self._structure.apply_layers(wall_dye, inner_depth_px, outer_depth_px, noise)
        dye *= 1 - compute_voxel_coverage(outer_depth_px + self._clearance_px)
        dye += wall_coverage * np.maximum(wall_dye, lumen_level) + lumen_coverage * lumen_level
        if leakage_level:
            decay = np.exp(-abs(inner_depth_px) / self._leakage_decay_px)
            dye += lumen_coverage * leakage_level * np.maximum(wall_dye - lumen_level, 0) * decay

    def _render_leaflets(self, valve: Valve, sections: slice, inner_depth_px: Floats, dye: Floats) -> None:
        points = self._grid.section_points.astype(np.complex64)
        rotation = complex(np.exp(-1j * valve.orientation_rad))
        wall_level = self._parameters.wall_level
        leaflet_level = valve.brightness if wall_level is None else wall_level
        for chunk_index in range(len(dye)):
            section_index = sections.start + chunk_index
            semi_axes = self._tube.get_valve_semi_axes(section_index)
            if not semi_axes:
                continue
            offsets = (points - complex(self._tube.centers[section_index])) * rotation
            # The leaflets lie where `elliptical_radius` is 1. Its gradient converts the difference to a distance.
            across_slit = offsets.imag / semi_axes.imag
            along_slit = offsets.real / semi_axes.real
            elliptical_radius = np.hypot(across_slit, along_slit) + _EPSILON
            gradient = np.hypot(across_slit / semi_axes.imag, along_slit / semi_axes.real) / elliptical_radius
            distance_px = abs(elliptical_radius - 1) / (gradient + _EPSILON)
            lumen_coverage = compute_voxel_coverage(inner_depth_px[chunk_index])
            coverage = compute_voxel_coverage(valve.thickness_px / 2 - distance_px) * lumen_coverage
            dye[chunk_index] += coverage * (leaflet_level - dye[chunk_index])


def _sample_or_zero(rng: np.random.Generator, bounds: Bounds, probability: float) -> float:
    """Return a uniform value within `bounds` with `probability`, or else zero. Both cases make two draws."""
    value = rng.uniform(*bounds)
    return value if rng.random() < probability else 0.0


def _compute_tube_fields(
    tube: Tube, sections: slice, rows_px: Floats, columns_px: Floats, parameters: PhantomParameters
) -> _TubeFields:
    """Look up the tables of `tube` at the nearest angle to each voxel."""
    centers = tube.centers[sections, None, None]
    row_offsets = (rows_px[:, None] - centers.imag).astype(np.float32)
    column_offsets = (columns_px - centers.real).astype(np.float32)
    distance_px = np.sqrt(row_offsets**2 + column_offsets**2)

    angle_count = len(tube.angles)
    steps_per_radian = np.float32(angle_count / (2 * np.pi))
    # `angle_count` is a power of two, so the bit mask wraps negative angles.
    flat_indices = np.rint(np.arctan2(row_offsets, column_offsets) * steps_per_radian).astype(np.intp)
    flat_indices &= angle_count - 1
    flat_indices += angle_count * np.arange(len(centers))[:, None, None]

    inner_radii, outer_radii = tube.radii[:, sections]
    if parameters.collapse_ratio > 1:
        inner_obliquity, outer_obliquity = (
            compute_obliquity(radii).take(flat_indices) for radii in (inner_radii, outer_radii)
        )
    else:
        # The obliquity of a fold holds only at its surface, and would draw streaks through the wall's layers.
        smooth_radii = outer_radii if parameters.fold_depth else inner_radii + outer_radii
        inner_obliquity = outer_obliquity = compute_obliquity(smooth_radii).take(flat_indices)
    return _TubeFields(
        inner_depth_px=(inner_radii.take(flat_indices) - distance_px) / inner_obliquity,
        outer_depth_px=(outer_radii.take(flat_indices) - distance_px) / outer_obliquity,
        wall_dye=tube.dye[sections].take(flat_indices),
    )
