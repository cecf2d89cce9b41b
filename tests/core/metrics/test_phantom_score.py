import numpy as np

from core.domain.labels import WALL
from core.metrics.phantom_score import compute_area_overlap


def test_compute_area_overlap_is_zero_for_empty_union():
    labels = np.full((2, 3, 3), WALL, np.uint8)
    assert compute_area_overlap(labels, labels) == (0, 1)
