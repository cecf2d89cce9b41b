import numpy as np
import pytest
import torch

from core.nn.detector import AXIS_STRIDE, TENSOR_COLUMNS, TENSOR_ROWS, AxisMaps, Detector, normalize_input
from core.synthetic.scenes.sampler import SceneSampler
from core.training.detector_examples import DetectorExamples, compute_axis_targets, compute_detector_loss
from core.training.scene_dataset import (
    SCENE_SIZE,
    SceneDataset,
    SceneDatasetParameters,
    augment_examples,
    render_scenes,
)


@pytest.mark.slow
def test_offsets_of_core_point_into_lumen():
    torch.manual_seed(0)
    scenes = render_scenes(SceneSampler(8, SCENE_SIZE))
    assert all(field.isfinite().all() for field in scenes)
    targets = AxisMaps.from_channels(scenes.axis_channels.float())
    is_core = (targets.core[:, 0] == 1) & (targets.log_radius[:, 0] > 0.7)
    positions = is_core.nonzero()
    axis_cells = (AXIS_STRIDE * positions[:, 1:] + 0.5 + targets.offset.movedim(1, -1)[is_core]).round().long()
    is_in_scene = ((axis_cells >= 0) & (axis_cells < SCENE_SIZE)).all(1)
    assert is_in_scene.sum() > 1000
    scene_indices = positions[is_in_scene, 0]
    assert scenes.lumen[scene_indices, *axis_cells[is_in_scene].T].float().mean() > 0.95
    # At the axis, the offset nearly vanishes.
    remaining_offsets = targets.offset.movedim(1, -1)[scene_indices, *(axis_cells[is_in_scene] // AXIS_STRIDE).T]
    assert remaining_offsets.norm(dim=1).median() < 1.2


@pytest.mark.slow
def test_loss_of_scenes_reaches_every_parameter():
    torch.manual_seed(1)
    network = Detector()
    dataset = SceneDataset(3, "cpu", np.random.default_rng(0), SceneDatasetParameters(initial_scene_count=3))
    compute_detector_loss(network, dataset.sample_batch()).backward()
    assert all(parameter.grad.isfinite().all() and parameter.grad.any() for parameter in network.parameters())


@pytest.mark.parametrize("seed", range(8))
def test_augment_examples_keeps_offsets_and_orientation_consistent(seed):
    grid = torch.stack(torch.meshgrid(*[torch.arange(8.0)] * 3, indexing="ij"), -1)[None]
    offset = torch.tensor([2.5, 1.5, 4.5]) - grid
    ones = torch.ones(1, 8, 8, 8)
    channels = compute_axis_targets(
        offset=offset, tangent=offset, relative_distance=ones, radius=ones, thickness=ones, has_bright_lumen=0 * ones
    )
    examples = DetectorExamples(*[ones[None]] * 4, channels)
    augmented = augment_examples(examples, torch.ones(1, 1, 1, 1), np.random.default_rng(seed))
    targets = AxisMaps.from_channels(augmented.axis_channels)
    axis_points = (grid + targets.offset.movedim(1, -1)).flatten(0, 3)
    assert (axis_points == axis_points[0]).all()
    assert torch.equal(targets.orientation, targets.offset[:, TENSOR_ROWS] * targets.offset[:, TENSOR_COLUMNS])
    assert (targets.bright_lumen == 1).all()
    assert (augmented.image == -1).all()


@pytest.mark.parametrize("shape", [(1, 20, 33), (17, 16, 5)])
def test_normalize_input_ignores_gain_and_offset(shape):
    image = torch.rand(1, 1, *shape, generator=torch.Generator().manual_seed(0))
    valid = torch.ones_like(image)
    expected = normalize_input(image, valid)
    assert all(size % 16 == 0 for size in expected.shape[2:])
    assert torch.allclose(normalize_input(1e-6 * (image + 3), valid), expected, atol=1e-3)
