import numpy as np
import pytest

from app.views.stack_image import compute_max_projections
from core.utils.progress import ignore_progress


@pytest.mark.parametrize("axis", range(3))
def test_compute_max_projections_ignores_nan(axis):
    volume = np.random.default_rng(axis).normal(size=(4, 5, 6))
    volume[1, 2, 3] = np.nan
    [projection] = compute_max_projections([volume], axis, ignore_progress)
    assert np.array_equal(projection, np.nanmax(volume, axis))
