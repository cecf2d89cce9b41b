"""The interface between the pipeline and a segmentation method. `core.domain.methods` registers the methods."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pkgutil import resolve_name
from typing import Protocol

import numpy as np

from core.domain.checkpoint import Checkpoint
from core.domain.methods import Method
from core.domain.run import RunConfig
from core.domain.segment import VesselSegment
from core.domain.settings import Settings
from core.domain.stack import Stack
from core.imaging.artifact_correction import CorrectedImage, correct_channels
from core.imaging.volume import VolumeView
from core.segmentation.inspection import Inspection
from core.utils.arrays import Floats, Triple
from core.utils.progress import Progress
from core.utils.stage_cache import StageCache

type OnSections = Callable[[VesselSegment], None]
"""Receives sections as they are solved. Each part continues one end of the earlier parts, except that a part with
`is_stale` is an initial preview, which the next part replaces."""


def ignore_sections(part: VesselSegment) -> None:
    """Discard the sections that a search reports while it runs."""


@dataclass(frozen=True)
class SearchRequest:
    """The inputs of a method."""

    stack: Stack
    config: RunConfig
    """Validated, and with a checkpoint if the method needs one."""
    centerline_um: tuple[Triple, ...] = ()
    """The points that the user has set in the lumen, if any."""
    cache: StageCache = field(default_factory=StageCache)

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @property
    def checkpoint(self) -> Checkpoint:
        assert self.config.checkpoint
        return self.config.checkpoint

    @property
    def pixel_um(self) -> float:
        return self.stack.pixel_um

    @property
    def centerline_px(self) -> Floats:
        """(point, 3)"""
        return np.reshape(self.centerline_um, (-1, 3)) / self.pixel_um

    @cached_property
    def corrected_images(self) -> list[CorrectedImage]:
        """The sums of the selected channels, without their acquisition artifacts."""
        return correct_channels(self.stack, self.config.channels)

    @cached_property
    def volumes(self) -> list[VolumeView]:
        """One volume, or those of the inner and the outer border."""
        return [VolumeView.from_stack(self.stack, corrected.image) for corrected in self.corrected_images]


class SegmentationMethod(Protocol):
    def find_segment(self, request: SearchRequest, progress: Progress, on_sections: OnSections) -> VesselSegment:
        """Return the borders of the vessel that `request` selects, or raise `NoVesselError`."""

    def inspect_section(
        self, request: SearchRequest, segment: VesselSegment, section: int, progress: Progress
    ) -> Inspection:
        """Solve one `section` of `segment` again, and return its borders with their rays and emissions."""


def create_method(method: Method) -> SegmentationMethod:
    """Import and instantiate the implementation of `method`."""
    return resolve_name(method.implementation)()
