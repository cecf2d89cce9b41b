import numpy as np
import pytest
from scipy.special import erf

from core.domain.methods import CNN_GRAPH_CUT
from core.domain.segment import TOLERANCE_PX
from core.io.checkpoint_file import load_bundled_checkpoint
from core.nn.segmentation_networks import SegmentationNetworks
from core.training.border_calibration import CalibrationParameters, calibrate_borders, fit_error_calibration


def test_fit_error_calibration_recovers_power_law():
    rng = np.random.default_rng(0)
    sigmas_px = np.exp(rng.uniform(-1, 2, 50_000))
    is_correct = abs(rng.normal(0, 1.6 * sigmas_px**0.7)) < TOLERANCE_PX
    confidence = erf(TOLERANCE_PX / np.sqrt(2) / sigmas_px)
    assert fit_error_calibration(confidence, is_correct) == pytest.approx((1.6, 0.7), rel=0.05)


@pytest.mark.slow
def test_calibrate_borders_stores_calibration_that_networks_keep():
    bundled = load_bundled_checkpoint(CNN_GRAPH_CUT)
    calibrated = calibrate_borders(bundled, CalibrationParameters(phantom_count=6))
    assert calibrated.networks == bundled.networks
    assert not np.array_equal(calibrated.arrays["transition"], bundled.arrays["transition"])
    assert SegmentationNetworks.from_checkpoint(calibrated).to_checkpoint().calibration == calibrated.calibration
