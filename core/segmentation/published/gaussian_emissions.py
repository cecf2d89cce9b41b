"""The emissions of Jones, Essa and Xie 2015: one Gaussian for a border's edge strength, one for the background's."""

import numpy as np

from core.utils.arrays import Floats


def compute_gaussian_cost(features: Floats, gaussians: Floats) -> Floats:
    """Return the negative logarithm of eq. 4 for the (..., state) `features`.

    `gaussians` is (2, 2): the mean and the standard deviation of the foreground, then those of the background.

    Eq. 4 takes one state as foreground and the rest of its line as background. That is the ratio of the two densities
    at the state, times a factor that is the same for the whole line.
    """
    foreground_cost, background_cost = (((features - mean) / sd) ** 2 / 2 + np.log(sd) for mean, sd in gaussians)
    return foreground_cost - background_cost
