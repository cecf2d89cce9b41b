"""An endless supply of the detector's examples, from synthetic scenes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool3d

from core.nn.detector import AXIS_STRIDE, STRIDE, TENSOR_COLUMNS, TENSOR_ROWS, AxisMaps
from core.synthetic.scenes.centerlines import sample_centerlines
from core.synthetic.scenes.dye import render_dye
from core.synthetic.scenes.imaging import simulate_imaging
from core.synthetic.scenes.sampler import SceneSampler
from core.synthetic.scenes.style import sample_style
from core.synthetic.scenes.vessel_fields import compute_vessel_fields
from core.training.detector_examples import DetectorExamples, compute_axis_targets
from core.training.example_stream import RingBuffer
from core.utils.arrays import Ints

SCENE_SIZE = 64
_MAX_STORED_VALUE = 1e3
_MAX_UNRESOLVED_RADIUS = 1.1
"""A thinner hollow vessel looks filled."""


@dataclass(frozen=True, kw_only=True)
class SceneDatasetParameters:
    """How scenes are reused and cropped."""

    pool_byte_count: int = 10**9
    """Examples are drawn from as many of the latest scenes as fit in this."""
    initial_scene_count: int = 160
    """This many are rendered first. On fewer, a network would overfit and lose what it has learned."""
    reuse_count: int = 3
    """A new batch of scenes is rendered for every so many batches of examples. Each is imaged anew."""
    shapes: tuple[tuple[int, int], ...] = ((16, 64), (16, 32), (32, 64), (32, 32), (48, 64), (64, 64))
    """The depths and widths that a batch may have. Each is a multiple of `STRIDE`."""
    shape_probabilities: tuple[float, ...] = (0.2, 0.05, 0.25, 0.05, 0.15, 0.3)
    partial_probability: float = 0.5
    """The probability that a stack ends before the example does, for each axis."""
    padding_probability: float = 0.04
    """The probability of a corner that no tile of a stitched scan covers."""
    single_plane_probability: float = 0.12
    """The probability that the shallowest kind of example has one plane, if the vessel runs along z."""
    inversion_probability: float = 0.08
    """The probability that an example's image is negated, as for a wall that absorbs light."""
    along_z_weight: float = 4
    """The shallowest kind of batch prefers scenes whose vessel runs along z, by this factor."""
    candidate_factor: int = 3
    """For that, a batch is chosen from this many times as many scenes."""


DEFAULT_SCENE_DATASET_PARAMETERS = SceneDatasetParameters()
CPU_SCENE_DATASET_PARAMETERS = SceneDatasetParameters(
    reuse_count=10,
    shapes=((16, 48), (16, 32), (32, 48), (32, 32), (48, 48)),
    shape_probabilities=(0.2, 0.06, 0.4, 0.14, 0.2),
)
"""A CPU needs more steps rather than larger examples, and rendering a scene costs it as much as two steps on one."""


class Scenes(NamedTuple):
    dye: Tensor
    """(scene, z, y, x)"""
    lumen: Tensor
    """(scene, z, y, x)"""
    axis_channels: Tensor
    """As in `DetectorExamples`."""
    runs_along_z: Tensor
    """(scene,)"""


def render_scenes(sampler: SceneSampler) -> Scenes:
    """Return random scenes with their targets, in half precision."""
    style = sample_style(sampler)
    fields = compute_vessel_fields(sampler, style, sample_centerlines(sampler, style))

    def downsample(field: Tensor) -> Tensor:
        return avg_pool3d(field[:, None], AXIS_STRIDE)[:, 0]

    radius = downsample(fields.radius)
    # The mean of distances overstates the distance near the axis, unlike the length of the mean offset.
    offset = torch.stack([downsample(component) for component in fields.axis_offset.unbind(-1)], -1)
    length_ratio = (offset.norm(dim=-1) + 1e-3) / (downsample(fields.axis_offset.norm(dim=-1)) + 1e-3)
    axis_channels = compute_axis_targets(
        offset=offset,
        tangent=fields.tangent[:, ::AXIS_STRIDE, ::AXIS_STRIDE, ::AXIS_STRIDE],
        relative_distance=downsample(fields.relative_distance) * length_ratio,
        radius=radius,
        thickness=downsample(fields.inner_distance - fields.outer_distance).clamp(min=0),
        has_bright_lumen=style.has_bright_lumen.maximum(style.has_stained_wall * (radius < _MAX_UNRESOLVED_RADIUS)),
    )
    scenes = Scenes(
        render_dye(sampler, style, fields), fields.lumen_coverage, axis_channels, style.runs_along_z.flatten()
    )
    return Scenes(*(field.clamp(-_MAX_STORED_VALUE, _MAX_STORED_VALUE).half() for field in scenes))


class SceneDataset:
    """Renders on `device`, with torch's global generator."""

    def __init__(
        self,
        batch_size: int,
        device: str,
        rng: np.random.Generator,
        parameters: SceneDatasetParameters = DEFAULT_SCENE_DATASET_PARAMETERS,
    ) -> None:
        self._sampler = SceneSampler(batch_size, SCENE_SIZE)
        self._device = torch.device(device)
        self._rng = rng
        self._parameters = parameters
        self._batch_count = 0
        self._pool = RingBuffer(parameters.pool_byte_count, device)
        with self._device:
            while self._pool.added_count < parameters.initial_scene_count:
                self._pool.add_examples(render_scenes(self._sampler))

    @torch.no_grad()
    def sample_batch(self) -> DetectorExamples:
        """Return examples of one random shape. As in a search, the stack starts in the first cell of each."""
        parameters = self._parameters
        batch_size = self._sampler.scene_count
        self._batch_count += 1
        is_render_due = self._batch_count % parameters.reuse_count == 0
        depth, width = self._rng.choice(parameters.shapes, p=parameters.shape_probabilities).tolist()
        with self._device:
            if is_render_due:
                self._pool.add_examples(render_scenes(self._sampler))
            candidates = Scenes(*self._pool.sample_batch(parameters.candidate_factor * batch_size))
            weights = 1 + candidates.runs_along_z.float() * (parameters.along_z_weight - 1) * (depth == STRIDE)
            indices = torch.multinomial(weights, batch_size)
            scenes = Scenes(*(field[indices].float() for field in candidates))
            examples = self._crop_scenes(scenes, (depth, width, width))
            return augment_examples(examples, self._sampler.sample_event(parameters.inversion_probability), self._rng)

    def _crop_scenes(self, scenes: Scenes, shape: tuple[int, int, int]) -> DetectorExamples:
        crops = []
        for size in shape:
            # A shallow stack starts near the middle of the scene, where the first vessel is.
            margin = (SCENE_SIZE - size) // 4 if size == STRIDE else 0
            start = int(self._rng.integers(margin, SCENE_SIZE - size - margin + 1)) // AXIS_STRIDE
            crops.append((start, start + size // AXIS_STRIDE))
        axis_cells = [slice(start, stop) for start, stop in crops]
        cells = [slice(AXIS_STRIDE * start, AXIS_STRIDE * stop) for start, stop in crops]
        image = simulate_imaging(self._sampler, scenes.dye)[:, None, *cells]
        valid = self._sample_extents(shape, scenes.runs_along_z)[:, None]
        return DetectorExamples(
            image, valid, scenes.lumen[:, None, *cells], valid, scenes.axis_channels[:, :, *axis_cells]
        )

    def _sample_extents(self, shape: tuple[int, int, int], runs_along_z: Tensor) -> Tensor:
        """Return (example, z, y, x) masks of the cells that lie in the stack."""
        parameters = self._parameters
        uniform = self._sampler.sample_uniform
        event = self._sampler.sample_event
        valid = torch.ones(len(runs_along_z), *shape)
        for axis, size in enumerate(shape):
            is_partial = event(1 if size == STRIDE else parameters.partial_probability)
            stop = size - is_partial * uniform(0, STRIDE - 0.5)
            if size == STRIDE:
                is_single_plane = event(parameters.single_plane_probability) * runs_along_z.view_as(stop)
                stop = stop.lerp(torch.full_like(stop, 0.5), is_single_plane)
            valid = valid * (torch.arange(size).view(size, *[1] * (2 - axis)) < stop)
        _, height, width = shape
        corner_height = event(parameters.padding_probability) * uniform(0, height / 2)
        is_padding = (torch.arange(height)[:, None] < corner_height) & (torch.arange(width) < uniform(0, width))
        return valid * ~is_padding


def augment_examples(examples: DetectorExamples, is_inverted: Tensor, rng: np.random.Generator) -> DetectorExamples:
    """Mirror and transpose the square planes of `examples` at random, but not their extents.

    The images for which the (example, 1, 1, 1) `is_inverted` is 1 are negated, which reverses their polarity.
    """
    order = [0, *rng.permutation([1, 2]).tolist()]
    signs = np.append(1, rng.choice([-1, 1], 2))
    flipped_axes = (2 + np.flatnonzero(signs < 0)).tolist()

    def transform_field(field: Tensor) -> Tensor:
        return field.permute(0, 1, *(2 + axis for axis in order)).flip(flipped_axes)

    def mix_channels(field: Tensor, indices: list[int], factors: Ints) -> Tensor:
        return field[:, indices] * field.new_tensor(factors)[:, None, None, None]

    targets = AxisMaps.from_channels(transform_field(examples.axis_channels))
    entries = [{row, column} for row, column in zip(TENSOR_ROWS, TENSOR_COLUMNS, strict=True)]
    entry_order = [entries.index({order[axis] for axis in entry}) for entry in entries]
    targets = targets._replace(
        offset=mix_channels(targets.offset, order, signs),
        orientation=mix_channels(targets.orientation, entry_order, signs[TENSOR_ROWS] * signs[TENSOR_COLUMNS]),
        bright_lumen=(targets.bright_lumen - is_inverted[:, None]).abs(),
    )
    return examples._replace(
        image=transform_field(examples.image) * (1 - 2 * is_inverted[:, None]),
        lumen=transform_field(examples.lumen),
        axis_channels=torch.cat(targets, 1),
    )
