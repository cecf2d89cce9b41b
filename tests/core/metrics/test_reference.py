import numpy as np
import pytest

from core.domain.stack import Stack
from core.metrics.reference import Reference
from core.utils.progress import ignore_progress


def test_describe_agreement_gives_distance_and_overlap_per_border(tube):
    stack = Stack(np.zeros((1, 21, 160, 160)), (1, 0.25, 0.25), "a")
    reference = Reference.from_segments("other", [tube(10, 15)], stack, ignore_progress)
    description = reference.describe_agreement(tube(9, 15.5), stack, ignore_progress)
    numbers = [float(word.rstrip("%")) for word in description.split() if word[0].isdigit()]
    assert numbers == pytest.approx([1, 81, 0.5, 93.7], rel=0.01)


def test_describe_agreement_uses_nearest_of_several_segments(tube):
    stack = Stack(np.zeros((1, 21, 40, 70)), (1, 1, 1), "a")
    segments = [tube(10, 15), tube(6, 9, center_um=(20, 55))]
    reference = Reference.from_segments("other", segments, stack, ignore_progress)
    for segment in segments:
        assert reference.describe_agreement(segment, stack, ignore_progress).count("0 µm apart, 100.0% overlap") == 2
