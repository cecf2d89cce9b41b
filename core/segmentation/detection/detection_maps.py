"""The detector's output on a pyramid, computed tile by tile where a search asks for it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.ndimage import map_coordinates

from core.imaging.pyramid import Pyramid, PyramidLevel, select_cell_sizes
from core.nn.detector import (
    AXIS_STRIDE,
    TENSOR_COLUMNS,
    TENSOR_ROWS,
    THICKNESS_OFFSET_RADII,
    AxisMaps,
    Detector,
    normalize_input,
)
from core.segmentation.detection.axis_points import AxisPoints
from core.utils.arrays import Bools, Floats, Ints
from core.utils.parallel import map_parallel


@dataclass(frozen=True, kw_only=True)
class DetectionMapParameters:
    tile_cells: int = 80
    """The largest side of a tile, without its margins."""
    margin_cells: int = 8
    """The network reads this much beyond a tile."""
    min_vote_probability: float = 0.3
    """A position with a lower probability of lying in a lumen's core does not vote."""
    min_radius_cells: float = 3.5
    """A vote for a thinner vessel is dropped where the next finer level has been computed."""
    max_radius_cells: float = 12
    """A vote for a wider vessel is dropped, unless its level is the coarsest."""
    leg_sample_count: int = 11
    """The lumen's probability is sampled at this many points on each of the two legs of a path between nodes."""


DEFAULT_DETECTION_MAP_PARAMETERS = DetectionMapParameters()


class TileKey(NamedTuple):
    level_index: int
    tile_index: int
    """Into the level's flattened grid of tiles."""


@dataclass(frozen=True)
class _Tile:
    start: Ints
    """The level's cell at which `lumen` starts."""
    lumen: Floats
    """(z, y, x): the probability, with the margins."""
    votes: AxisPoints


class DetectionMaps:
    """`on_tile` is called after each tile is computed, and may raise to cancel."""

    def __init__(
        self,
        network: Detector,
        pyramid: Pyramid,
        on_tile: Callable[[], None],
        parameters: DetectionMapParameters = DEFAULT_DETECTION_MAP_PARAMETERS,
    ) -> None:
        self.pyramid = pyramid
        self._network = network
        self._on_tile = on_tile
        self._parameters = parameters
        self._tiles: dict[TileKey, _Tile] = {}
        # The tiles at the faces have no outer margin, so they may be that much larger.
        inner_shapes = [(level.shape - 2 * parameters.margin_cells).clip(1) for level in pyramid.levels]
        self._tile_counts = [-(-shape // parameters.tile_cells) for shape in inner_shapes]

    def list_tiles(self, level_index: int) -> set[TileKey]:
        """Return all tiles of a level."""
        return {TileKey(level_index, index) for index in range(self._tile_counts[level_index].prod())}

    def find_tiles(self, level_index: int, points_px: Floats) -> set[TileKey]:
        """Return the tiles of a level that contain the (point, 3) `points_px`, or are nearest to them."""
        return {
            TileKey(level_index, index) for index in np.unique(self._find_tile_indices(level_index, points_px)).tolist()
        }

    def compute_tiles(self, keys: Iterable[TileKey]) -> bool:
        """Run the detector on those of `keys` that it has not run on, and return whether there were any."""
        missing_keys = sorted(set(keys) - self._tiles.keys())
        self.pyramid.prepare()
        for key, tile in zip(missing_keys, map_parallel(self._compute_tile, missing_keys), strict=True):
            self._tiles[key] = tile
            self._on_tile()
        return bool(missing_keys)

    def collect_votes(self) -> AxisPoints:
        """Return the votes of the computed tiles, each from a level that suits its radius."""
        parts = []
        for (level_index, _), tile in sorted(self._tiles.items()):
            votes = tile.votes
            if level_index:
                is_superseded = self._is_computed(level_index - 1, votes.position_px)
                votes = votes[~is_superseded | (votes.radius_cells >= self._parameters.min_radius_cells)]
            if level_index < len(self.pyramid.levels) - 1:
                votes = votes[votes.radius_cells <= self._parameters.max_radius_cells]
            parts.append(votes)
        return AxisPoints.concatenate(parts)

    def sample_lumen(self, points_px: Floats, cell_px: Floats) -> Floats:
        """Return the lumen's probability at the (group, ..., 3) `points_px`, on the levels of the (group,) `cell_px`.

        Where that level has not been computed, the next coarser one answers. The faces of the stack are replicated.
        """
        points = points_px.reshape(-1, 3)
        level_indices = np.log2(cell_px).round().repeat(len(points) // max(len(cell_px), 1))
        values = np.full(len(points), np.nan, np.float32)
        for level_index, level in enumerate(self.pyramid.levels):
            pending = np.flatnonzero(np.isnan(values) & (level_indices <= level_index))
            tile_indices = self._find_tile_indices(level_index, points[pending])
            for tile_index in np.unique(tile_indices).tolist():
                if tile := self._tiles.get(TileKey(level_index, tile_index)):
                    indices = pending[tile_indices == tile_index]
                    coordinates = level.to_cell_coordinates(points[indices]) - tile.start
                    values[indices] = map_coordinates(tile.lumen, coordinates.T, order=1, mode="nearest")
        return np.nan_to_num(values).reshape(points_px.shape[:-1])

    def sample_connections(self, nodes: AxisPoints, pairs: Ints) -> Floats:
        """Return the least probability of the lumen between each of the (pair, 2) `nodes`, the wider first.

        It is relative to that at both nodes, since a thin vessel fills only a part of each cell.
        """
        starts_px, ends_px = nodes.position_px[pairs].swapaxes(0, 1)
        # A side branch enters along its own axis, which may pass between two nodes of the wider vessel.
        tangents = nodes.tangent[pairs[:, 1]]
        corners_px = ends_px + tangents * np.vecdot(starts_px - ends_px, tangents)[:, None]
        legs_px = np.linspace([starts_px, corners_px], [corners_px, ends_px], self._parameters.leg_sample_count, axis=2)
        points_px = np.concatenate(legs_px, 1)
        # The finer level separates vessels better, but is blind inside one that is too wide for it.
        cell_sizes_px = nodes.cell_px[pairs].min(1)
        visible_cell_sizes_px = select_cell_sizes(nodes.radius_px[pairs].max(1), self._parameters.max_radius_cells)
        probability = self.sample_lumen(points_px, np.maximum(cell_sizes_px, visible_cell_sizes_px))
        return probability.min(1) / probability[:, [0, -1]].mean(1).clip(self._parameters.min_vote_probability)

    def _is_computed(self, level_index: int, points_px: Floats) -> Bools:
        computed_indices = [key.tile_index for key in self._tiles if key.level_index == level_index]
        return np.isin(self._find_tile_indices(level_index, points_px), computed_indices)

    def _get_tile_edges(self, level_index: int) -> list[Ints]:
        """Return, for each axis, the first cell of each tile and then the level's size."""
        margin = self._parameters.margin_cells
        edges_by_axis = []
        for size, count in zip(self.pyramid.levels[level_index].shape, self._tile_counts[level_index], strict=True):
            edges = np.linspace(margin, size - margin, count + 1).astype(int) // AXIS_STRIDE * AXIS_STRIDE
            edges[[0, -1]] = 0, size
            edges_by_axis.append(edges)
        return edges_by_axis

    def _find_tile_indices(self, level_index: int, points_px: Floats) -> Ints:
        cells = self.pyramid.levels[level_index].to_cell_coordinates(points_px) + 0.5
        edges_by_axis = self._get_tile_edges(level_index)
        indices = [np.searchsorted(edges[1:-1], cells[:, axis]) for axis, edges in enumerate(edges_by_axis)]
        return np.ravel_multi_index(indices, self._tile_counts[level_index])

    def _compute_tile(self, key: TileKey) -> _Tile:
        level = self.pyramid.levels[key.level_index]
        grid_index = np.unravel_index(key.tile_index, self._tile_counts[key.level_index])
        edges_by_axis = self._get_tile_edges(key.level_index)
        core_start, core_stop = np.transpose(
            [edges[i : i + 2] for edges, i in zip(edges_by_axis, grid_index, strict=True)]
        )
        start = np.maximum(core_start - self._parameters.margin_cells, 0)
        stop = np.minimum(core_stop + self._parameters.margin_cells, level.shape)
        image, valid = self.pyramid.read_block(level, start, stop)
        with torch.inference_mode():
            lumen_logits, axis_maps = self._network(normalize_input(image[None, None], valid[None, None]))
        lumen = lumen_logits[0, 0, *map(slice, image.shape)].sigmoid() * valid

        core = tuple(
            map(slice, (core_start - start) // AXIS_STRIDE, -((start - core_stop) // AXIS_STRIDE), strict=True)
        )
        core_maps = AxisMaps(*(values[0, :, *core] for values in axis_maps))
        is_voting = core_maps.core[0].sigmoid() > self._parameters.min_vote_probability
        is_voting &= valid[::AXIS_STRIDE, ::AXIS_STRIDE, ::AXIS_STRIDE][core] > 0
        cells = core_start + AXIS_STRIDE * is_voting.nonzero().numpy() + (AXIS_STRIDE - 1) / 2
        votes = _convert_to_votes(AxisMaps(*(values[:, is_voting].T for values in core_maps)), cells, level)
        return _Tile(start, lumen.numpy(), votes)


def _convert_to_votes(maps: AxisMaps, cells: Floats, level: PyramidLevel) -> AxisPoints:
    """The fields of `maps` are (vote, channel), and `cells` holds their (vote, 3) positions on `level`."""
    orientation = np.zeros((len(cells), 3, 3))
    orientation[:, TENSOR_ROWS, TENSOR_COLUMNS] = maps.orientation.numpy()
    orientation[:, TENSOR_COLUMNS, TENSOR_ROWS] = maps.orientation.numpy()
    # A stack that is thinner than a cell does not flatten directions.
    scales = np.maximum(level.spacing_px / level.cell_px, 1)
    radius_px = level.cell_px * maps.log_radius[:, 0].exp().numpy().astype(float)
    return AxisPoints(
        position_px=level.to_stack_coordinates(cells + maps.offset.numpy()),
        orientation=orientation * np.outer(scales, scales),
        radius_px=radius_px,
        thickness_px=radius_px * (maps.log_thickness[:, 0].exp().numpy() - THICKNESS_OFFSET_RADII).clip(0),
        probability=maps.core[:, 0].sigmoid().numpy(),
        bright_probability=maps.bright_lumen[:, 0].sigmoid().numpy(),
        cell_px=np.full(len(cells), float(level.cell_px)),
    )
