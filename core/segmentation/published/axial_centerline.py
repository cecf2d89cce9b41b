"""The input of the published methods: a vessel's center and radius in consecutive image planes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from core.domain.enums import Appearance, PointStatus
from core.domain.segment import VesselSegment
from core.imaging.diffusion import DIFFUSION_RADIUS_PX, diffuse_volume
from core.imaging.volume import VolumeView
from core.utils.arrays import Bools, Floats, Ints, Points
from core.utils.progress import Progress

_CROP_EXTENT_RADII = 1.5
_CROP_MARGIN_PX = 40
"""The diffused region extends `_CROP_EXTENT_RADII` from the centers, and this much further."""


@dataclass(frozen=True)
class AxialCenterline:
    """Each section is an image plane of `volume`."""

    volume: VolumeView
    pixel_um: float
    plane_indices: Ints
    """(section,): consecutive."""
    centers: Points
    """(section,): column + 1j * row, in px."""
    radii_px: Floats
    """(section,): roughly, to the middle of the wall."""
    start_section: int
    """The section in which the vessel was detected."""
    has_bright_wall: bool = True
    on_decoded: Callable[[Points, Floats], None] | None = None
    """Receives the (border, line, state) positions in the plane and their costs, whenever a section is decoded."""

    @property
    def section_count(self) -> int:
        return len(self.plane_indices)

    def diffuse(self, progress: Progress) -> Self:
        """Return the centerline in a diffused copy of the part of the volume around it."""
        margin_px = _CROP_EXTENT_RADII * float(self.radii_px.max()) + _CROP_MARGIN_PX
        first_px, last_px = self.volume.positions[self.plane_indices[[0, -1]]]
        rows_px = self.centers.imag
        columns_px = self.centers.real
        lower_px = np.array([first_px - DIFFUSION_RADIUS_PX, rows_px.min() - margin_px, columns_px.min() - margin_px])
        upper_px = np.array([last_px + DIFFUSION_RADIUS_PX, rows_px.max() + margin_px, columns_px.max() + margin_px])
        volume = diffuse_volume(self.volume.crop(lower_px, upper_px), progress)
        plane_indices = self.plane_indices - self.plane_indices[0] + volume.find_nearest_plane(first_px)
        return replace(self, volume=volume, plane_indices=plane_indices)

    def create_segment(
        self, sections: Ints, borders: Points, confidence: Floats, is_measured: Bools, *, is_closed: bool = True
    ) -> VesselSegment:
        """Return a segment of `sections` with the (section, border, point) `borders`, which are in px.

        `confidence` and `is_measured` are (section, border, line).
        """
        frames = self.volume.frames[self.plane_indices[sections]]
        status = np.where(is_measured, PointStatus.MEASURED, PointStatus.INFERRED)
        arc_centers = None if is_closed else self.centers[sections]
        segment = VesselSegment.from_px(frames, borders, confidence, status, self.pixel_um, arc_centers)
        return replace(segment, appearance=Appearance.BRIGHT if self.has_bright_wall else Appearance.DARK)
