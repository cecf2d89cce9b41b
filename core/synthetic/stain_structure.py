"""The structure of the stain within a wall and a lumen: layers, nuclei, casts, a rim and blood cells."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from core.synthetic.grid import Grid, compute_voxel_coverage
from core.synthetic.parameters import PhantomParameters
from core.synthetic.sampling import sample_log_uniform
from core.synthetic.texture import Texture
from core.synthetic.tube import Tube
from core.utils.arrays import Floats


class StainNoise(NamedTuple):
    """Random fields at each (section, row, column) voxel. A field that the phantom does not use is None."""

    nuclei: Floats | None
    """From 0 outside a nucleus to 1 within."""
    blood_cells: Floats | None
    """From 0 in plasma to 1 within a cell."""

    def crop(self, rows: slice, columns: slice) -> Self:
        """Return the fields within `rows` and `columns`."""
        return type(self)(*(None if field is None else field[:, rows, columns] for field in self))


class StainStructure:
    """The constructor makes all random draws, and none for a feature that is off."""

    def __init__(self, parameters: PhantomParameters, rng: np.random.Generator, extent_px: Sequence[float]) -> None:
        self._parameters = parameters
        self._transition_px = max(1, parameters.wall_px * rng.uniform(0, 0.25))
        self._cast_gap_px = max(1.5, parameters.radius_px * rng.uniform(0.06, 0.25))
        self._core_offset = complex(*rng.normal(0, 0.15 * parameters.radius_px, 2))
        self._nucleus_threshold = rng.uniform(0.3, 1.2)
        self._blood_cell_threshold = rng.uniform(-0.3, 1)
        self._cast_threshold = rng.uniform(-0.3, 1.2)
        self._nucleus_texture = self._blood_cell_texture = self._cast_texture = None
        if parameters.nucleus_contrast:
            scale_px = max(2, parameters.wall_px * rng.uniform(0.25, 0.5))
            self._nucleus_texture = Texture(rng, extent_px, [scale_px] * 3)
        if parameters.blood_cell_contrast:
            # Line scanning stretches or compresses the cells along the flow.
            scales_px = [sample_log_uniform(rng, 1, 12), *[sample_log_uniform(rng, 1.5, 6)] * 2]
            self._blood_cell_texture = Texture(rng, extent_px, scales_px)
        if parameters.cast_level:
            scale_px = max(2, parameters.radius_px * sample_log_uniform(rng, 0.12, 0.7))
            self._cast_texture = Texture(rng, extent_px, [scale_px * rng.uniform(1, 3), scale_px, scale_px])

    def evaluate_noise(self, grid: Grid) -> StainNoise:
        """Return the random fields on `grid`."""
        return StainNoise(
            _threshold_texture(self._nucleus_texture, grid, self._nucleus_threshold, steepness=2.5),
            _threshold_texture(self._blood_cell_texture, grid, self._blood_cell_threshold, steepness=1.2),
        )

    def apply_layers(
        self, wall_dye: Floats, inner_depth_px: Floats, outer_depth_px: Floats, noise: StainNoise
    ) -> Floats:
        """Return `wall_dye` with the wall's layers and nuclei. The depths are those inside each border."""
        parameters = self._parameters
        if noise.nuclei is not None:
            # Nuclei do not reach the borders.
            border_distance_px = np.minimum(-inner_depth_px, outer_depth_px)
            weights = compute_voxel_coverage((border_distance_px - 0.2 * parameters.wall_px) / self._transition_px)
            wall_dye = wall_dye * (1 - parameters.nucleus_contrast * weights * noise.nuclei)
        layers = parameters.wall_layers
        if layers is None:
            return wall_dye
        inner_px = layers.inner_fraction * parameters.wall_px
        outer_px = layers.outer_fraction * parameters.wall_px
        inner_weights = compute_voxel_coverage((inner_px + inner_depth_px) / self._transition_px)
        outer_weights = compute_voxel_coverage((outer_px - outer_depth_px) / self._transition_px)
        levels = layers.middle_level + (layers.outer_level - layers.middle_level) * outer_weights
        return wall_dye * (levels + (layers.inner_level - levels) * inner_weights)

    def apply_plasma_structure(self, lumen_level: Floats, inner_depth_px: Floats, noise: StainNoise) -> Floats:
        """Return the `lumen_level` of a filled vessel with its blood cells and its bright rim."""
        parameters = self._parameters
        levels = lumen_level
        if noise.blood_cells is not None:
            levels = levels * (1 - parameters.blood_cell_contrast * noise.blood_cells)
        if parameters.rim_px:
            rim_weights = compute_voxel_coverage((parameters.rim_px - inner_depth_px) / max(1, parameters.rim_px))
            levels = levels + rim_weights * (parameters.rim_level * lumen_level - levels)
        return levels

    def render_lumen_contents(self, tube: Tube, grid: Grid, inner_depth_px: Floats, dye: Floats) -> None:
        """Draw the casts and the core of `tube` into `dye`. A gap separates them from the wall."""
        parameters = self._parameters
        if not (parameters.cast_level or parameters.core_level):
            return
        lumen_coverage = compute_voxel_coverage(inner_depth_px - self._cast_gap_px)
        casts = _threshold_texture(self._cast_texture, grid, self._cast_threshold, steepness=4)
        if casts is not None:
            dye += casts * lumen_coverage * (parameters.cast_level - dye)
        if parameters.core_level:
            centers = tube.interpolate_center(grid.positions_px)[:, None, None] + self._core_offset
            depth_px = parameters.core_scale * parameters.radius_px - abs(grid.section_points - centers)
            dye += compute_voxel_coverage(depth_px) * lumen_coverage * (parameters.core_level - dye)


def _threshold_texture(texture: Texture | None, grid: Grid, threshold: float, *, steepness: float) -> Floats | None:
    if texture is None:
        return None
    return compute_voxel_coverage(steepness * (texture.evaluate(*grid) - threshold))
