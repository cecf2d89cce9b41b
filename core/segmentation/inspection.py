"""A method's intermediate results for one section: its search rays, its emissions and the borders that it decodes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from core.geometry.frames import SectionFrames
from core.utils.arrays import Floats, Points


@dataclass(frozen=True)
class Inspection:
    """All points are in section coordinates, in µm."""

    borders: Points
    """(border, point)"""
    is_closed: bool
    """Whether each border's last point connects to its first."""
    states: Points
    """(border, ray, state): the position of each state."""
    likelihood: Floats
    """(border, ray, state), relative to the most likely state of each ray."""

    @classmethod
    def from_stack_coordinates(
        cls, frame: SectionFrames, borders_um: Floats, states_um: Floats, cost: Floats, *, is_closed: bool
    ) -> Self:
        """Project stack coordinates onto `frame`, which holds one section, along its normal.

        `borders_um` is (border, point, 3). `cost` is the (border, ray, state) negative log-likelihood, and `states_um`
        must broadcast to (border, ray, state, 3).
        """
        borders, _ = frame.project(borders_um[None])
        states, _ = frame.project(states_um[None])
        likelihood = np.exp(cost.min(-1, keepdims=True) - cost)
        return cls(borders[0], is_closed, np.broadcast_to(states[0], cost.shape), likelihood)

    @property
    def rbf_centers(self) -> Points:
        """(border, ray): the state of each ray that is nearest to its border. The RBFs are centered there."""
        states = self.states[: len(self.borders)]
        border_distances = abs(states[..., None] - self.borders[:, None, None]).min(-1)
        return np.take_along_axis(states, border_distances.argmin(-1, keepdims=True), -1)[..., 0]

    def sample_likelihood(self, points: Points) -> Floats:
        """Return the (border, ...) likelihood of the state nearest to each of `points`.

        It is 0 where no state is within the largest distance between adjacent rays.
        """
        query_points = np.stack([points.real, points.imag], -1)
        likelihood_maps = []
        for states, likelihood in zip(self.states, self.likelihood, strict=True):
            max_distance_um = float(abs(np.diff(states, axis=0)).max())
            tree = scipy.spatial.KDTree(np.stack([states.real.ravel(), states.imag.ravel()], 1))
            _, nearest_indices = tree.query(query_points, distance_upper_bound=max_distance_um)
            # A point without a neighbor gets the index `states.size`, which selects the appended 0.
            likelihood_maps.append(np.pad(likelihood.ravel(), (0, 1))[nearest_indices])
        return np.stack(likelihood_maps)
