"""Thickness, radius, confidence and intensity of a segment's wall, as 2D maps over angle and section."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.domain.segment import VesselSegment
from core.domain.stack import Stack
from core.imaging.reslicing import interpolate_volume
from core.measurement.sections import compute_thickness_map, measure_sections
from core.utils.arrays import Floats, Ints

ANGLE_STEP_DEG = 2
"""The angle between the rows of a map."""
_DEPTH_SAMPLE_COUNT = 4
"""The number of evenly spaced samples between the borders that an intensity map averages."""
_CHANNEL_PREFIX = "channel-"


def sample_even_sections(segment: VesselSegment) -> tuple[Ints, float]:
    """Return the index of the section nearest to each of `len(segment)` evenly spaced distances, and the step in µm."""
    section_count = len(segment)
    distances_um = measure_sections(segment)["distance_um"]
    even_distances_um = np.linspace(0, distances_um[-1], section_count)
    section_positions = np.interp(even_distances_um, distances_um, np.arange(section_count))
    step_um = float(distances_um[-1]) / max(section_count - 1, 1)
    return np.rint(section_positions).astype(int), step_um


@dataclass(frozen=True)
class WallMap:
    """The maps of `segment` in `stack`. Angles run from each section's first axis towards its second."""

    segment: VesselSegment
    stack: Stack

    @property
    def titles(self) -> dict[str, str]:
        """The display title of each available map, by its name. The names are also part of exported file names."""
        titles = {}
        if self.segment.border_count > 1:
            titles["thickness"] = "Thickness (µm)"
        titles["radius"] = "Inner radius (µm)"
        titles["confidence"] = "Confidence"
        for channel_index in range(len(self.stack.image)):
            channel_label = self.stack.get_channel_label(channel_index)
            titles[f"{_CHANNEL_PREFIX}{channel_index + 1}"] = f"Intensity of channel {channel_label}"
        return titles

    def compute_map(self, name: str) -> Floats:
        """Return the float32 (angle, section) map `name`, a key of `titles`. It is NaN beyond an open border."""
        line_values = self._compute_line_values(name)
        if not self.segment.is_closed:
            line_values = np.where(self.segment.imaged_mask, line_values, np.nan)
        line_count = line_values.shape[1]
        positions = np.nan_to_num(self._line_positions)
        lower_indices = positions.astype(int)
        lower_values = np.take_along_axis(line_values, lower_indices % line_count, 1)
        upper_values = np.take_along_axis(line_values, (lower_indices + 1) % line_count, 1)
        values = lower_values + (positions % 1) * (upper_values - lower_values)
        return np.where(np.isnan(self._line_positions), np.nan, values).T.astype(np.float32)

    def _compute_line_values(self, name: str) -> Floats:
        """Return the (section, line) values of the map `name`."""
        match name:
            case "thickness":
                return compute_thickness_map(self.segment)
            case "radius":
                return abs(self.segment.get_contours()[:, 0])
            case "confidence":
                return self.segment.confidence.min(1)
            case _:
                return self._sample_wall_intensity(int(name.removeprefix(_CHANNEL_PREFIX)) - 1)

    def _sample_wall_intensity(self, channel_index: int) -> Floats:
        """Return the (section, line) mean intensity between the borders."""
        inner_voxels, outer_voxels = self.segment.get_surfaces()[[0, -1]] / self.stack.get_spacing_um()
        channel = self.stack.image[channel_index]
        depths = np.arange(0.5, _DEPTH_SAMPLE_COUNT) / _DEPTH_SAMPLE_COUNT
        samples = [
            interpolate_volume(channel, inner_voxels + depth * (outer_voxels - inner_voxels)) for depth in depths
        ]
        return np.mean(samples, 0)

    @cached_property
    def _line_positions(self) -> Floats:
        """(section, angle): the fractional line index at each angle. If the wall has several there, the first."""
        midwall = self.segment.get_contours().mean(1)
        if self.segment.is_closed:
            midwall = np.hstack([midwall, midwall[:, :1]])
        wall_angles_rad = np.maximum.accumulate(np.unwrap(np.angle(midwall)), axis=1)
        map_angles_rad = np.radians(np.arange(0, 360, ANGLE_STEP_DEG))
        line_indices = np.arange(midwall.shape[1])
        fill_value = None if self.segment.is_closed else np.nan

        positions = []
        for angles_rad in wall_angles_rad:
            relative_angles_rad = (map_angles_rad - angles_rad[0]) % (2 * np.pi)
            positions.append(np.interp(relative_angles_rad, angles_rad - angles_rad[0], line_indices, right=fill_value))
        return np.array(positions)
