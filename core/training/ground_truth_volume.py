"""An image with the true geometry of its vessel, from which training examples are sampled."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.geometry.frames import normalize_vectors
from core.imaging.volume import VolumeView
from core.synthetic.pose import Pose
from core.synthetic.tube import Tube
from core.utils.arrays import Bools, Floats, Ints, Triple

_FINITE_DIFFERENCE_PX = 0.01
_VISIBILITY_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_MIN_RELATIVE_VISIBILITY = 0.5
"""A section is sampled only if the stack holds this much of its wall, relative to the most complete section."""
_MIN_VISIBLE_DYE = 0.25


@dataclass(frozen=True)
class GroundTruthVolume:
    """A phantom, or a stack with labels."""

    volume: VolumeView
    tube: Tube
    pose: Pose
    has_bright_lumen: bool
    blur_px: Triple | None = None
    """The standard deviation of the blur, which is known for a phantom only."""
    has_vessel: bool = True
    """If false, the image does not show `tube`, which then only positions negative examples."""

    @property
    def is_phantom(self) -> bool:
        """Whether the walls are also true between the tube's sections, and every lumen in the image is labeled."""
        return self.blur_px is not None

    def compute_centers(self, positions_px: Floats) -> Floats:
        """Return the (..., 3) stack coordinates of the centerline at the axial `positions_px`."""
        return self.pose.to_stack(positions_px, self.tube.interpolate_center(positions_px))

    def compute_tangents(self, positions_px: Floats) -> Floats:
        """Return the (..., 3) direction of the specimen's axis. The centerline may deviate from it."""
        centers = self.tube.interpolate_center(positions_px)
        start_px = self.pose.to_stack(positions_px, centers)
        end_px = self.pose.to_stack(positions_px + _FINITE_DIFFERENCE_PX, centers)
        return normalize_vectors(end_px - start_px)

    def compute_dyed_mask(self, positions_px: Floats, angles: Floats) -> Bools:
        """Return whether the wall has enough dye to be visible at the axial `positions_px` and `angles`."""
        return self.tube.interpolate_table(self.tube.dye, positions_px, angles) > _MIN_VISIBLE_DYE

    def sample_section_index(self, rng: np.random.Generator, end_margin: int = 0) -> int:
        """Return the index of a random section of `tube` that lies at least partly in the stack.

        The first and the last `end_margin` such sections are excluded, as far as any remain.
        """
        indices = self._visible_section_indices
        end_margin = min(end_margin, (len(indices) - 1) // 2)
        return int(rng.choice(indices[end_margin : len(indices) - end_margin]))

    @cached_property
    def _visible_section_indices(self) -> Ints:
        positions_px = self.tube.positions_px[:, None]
        midwall = self.tube.interpolate_midwall(positions_px, _VISIBILITY_ANGLES)
        visible_fractions = self.volume.contains(self.pose.to_stack(positions_px, midwall)).mean(1)
        return np.flatnonzero(visible_fractions >= _MIN_RELATIVE_VISIBILITY * visible_fractions.max())
