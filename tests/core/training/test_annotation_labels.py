import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from core.domain.annotations import ContourAnnotation
from core.domain.channels import ChannelSelection
from core.domain.labels import WALL
from core.domain.stack import Stack
from core.training.annotation_dataset import extract_labeled_stacks
from tests.tube_contours import make_tube_contour


@pytest.mark.parametrize("seed", range(4))
def test_extract_labeled_stacks_labels_wall_in_any_orientation(seed):
    rotation = Rotation.random(rng=seed).as_matrix() if seed else np.eye(3)
    spacing_um = np.array([1, 0.5, 0.5])
    tube_coordinates = (np.moveaxis(np.indices((50, 100, 100)), 0, -1) * spacing_um - 25) @ rotation
    wall_mask = abs(np.hypot(tube_coordinates[..., 1], tube_coordinates[..., 2]) - 10) < 2
    stack = Stack(wall_mask[None].astype(float), tuple(spacing_um), "a")
    clicks = [make_tube_contour(np.zeros(3), radius) @ rotation.T + 25 for radius in (8, 12)]

    [example] = extract_labeled_stacks(stack, ChannelSelection(), [ContourAnnotation.from_clicks(*clicks)])
    ground_truth = example.ground_truth
    [plane_index] = ground_truth.plane_indices
    is_bright = example.stack.image[0].take(plane_index, ground_truth.axis) > 0.5
    is_labeled = ground_truth.labels.take(plane_index, ground_truth.axis) == WALL
    assert (is_bright & is_labeled).sum() > 0.9 * (is_bright | is_labeled).sum()
