import numpy as np
import pytest
from scipy.stats import norm

from core.segmentation.published.gaussian_emissions import compute_gaussian_cost


def test_compute_gaussian_cost_matches_product_of_densities_along_line():
    state_count = 9
    features = np.random.default_rng(0).random(state_count)
    foreground = norm(0.8, 0.3).pdf(features)
    background = norm(0.1, 0.2).pdf(features)
    expected = np.array([foreground[state] * np.delete(background, state).prod() for state in range(state_count)])
    actual = np.exp(-compute_gaussian_cost(features, np.array([[0.8, 0.3], [0.1, 0.2]])))
    assert actual / actual.sum() == pytest.approx(expected / expected.sum())
