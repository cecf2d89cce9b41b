from dataclasses import replace

import numpy as np
import pytest

from core.imaging.pyramid import Pyramid
from core.imaging.volume import VolumeView
from core.nn.detector import AXIS_STRIDE, AxisMaps
from core.segmentation.detection.detector_loading import load_detector
from core.synthetic.parameters import PhantomParameters
from core.synthetic.phantom import make_phantom
from core.training.detector_examples import compute_detector_loss
from core.training.detector_fine_tuning import fine_tune_detector, sample_labeled_example
from core.training.ground_truth_volume import GroundTruthVolume
from core.utils.progress import ignore_progress


def create_truth(axis, *, has_bright_lumen=False):
    phantom = make_phantom(PhantomParameters(axis=axis, radius_px=14, wall_px=5, length_px=24, z_step_px=2))
    volume = VolumeView(phantom.image, axis, phantom.spacing_px)
    return GroundTruthVolume(volume, phantom.tube, phantom.pose, has_bright_lumen)


@pytest.mark.parametrize("axis", range(3))
def test_labeled_example_has_dark_lumen_and_offsets_to_its_axis(axis):
    truth = create_truth(axis)
    example = sample_labeled_example(truth, Pyramid(replace(truth.volume, axis=0)), np.random.default_rng(axis))
    is_known = (example.valid * example.is_labeled) > 0
    assert example.image[is_known & (example.lumen == 1)].median() < 0.15 * example.image.max()
    targets = AxisMaps.from_channels(example.axis_channels)
    is_core = (targets.core[0, 0] == 1) & is_known[0, 0, ::AXIS_STRIDE, ::AXIS_STRIDE, ::AXIS_STRIDE]
    axis_cells = AXIS_STRIDE * is_core.nonzero() + 0.5 + targets.offset[0, :, is_core].T
    lumen_center = (is_known * example.lumen > 0.5)[0, 0].nonzero().float().mean(0)
    assert np.delete((axis_cells - lumen_center).abs().amax(0).numpy(), axis).max() < 0.75
    assert targets.orientation[0, axis, is_core].min() > 0.99


@pytest.mark.slow
def test_fine_tuning_lowers_loss_on_labeled_vessel():
    truth = create_truth(0, has_bright_lumen=True)
    example = sample_labeled_example(truth, Pyramid(truth.volume), np.random.default_rng(5))
    tuned = fine_tune_detector(load_detector(), [truth], 60, ignore_progress)
    assert compute_detector_loss(tuned, example) < 0.8 * compute_detector_loss(load_detector(), example)
