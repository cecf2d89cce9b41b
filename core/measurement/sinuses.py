"""Detection of valve sinuses as local dilations of the lumen."""

from dataclasses import dataclass

import numpy as np
import scipy

from core.domain.enums import SectionFlag
from core.domain.segment import VesselSegment
from core.measurement.sections import find_runs, get_included_mask, get_low_confidence_mask, measure_sections
from core.utils.arrays import Bools, Floats


@dataclass(frozen=True)
class SinusParameters:
    """Parameters of `find_sinuses`. Dilation is the inner diameter divided by that of the adjacent tube, minus 1."""

    min_dilation: float = 0.1
    """The minimum dilation at the peak of a sinus."""
    boundary_fraction: float = 0.15
    """A sinus ends where the dilation falls to this fraction of its peak."""
    max_length_diameters: float = 5
    """A longer dilation counts as part of the tube."""
    min_length_divisor: float = 3
    """A sinus is longer than the median inner diameter divided by this."""
    sigmas_per_diameter: float = 12
    """The diameter profile is smoothed with a sigma of the median inner diameter divided by this."""
    min_section_count: int = 5
    """With fewer included sections, no sinus is detected."""
    max_doubtful_fraction: float = 0.5
    """A dilation with a greater fraction of doubtful sections is the flank of their error."""
    min_branch_distance_diameters: float = 0.25
    """A dilation whose peak is closer to a section with `SectionFlag.BRANCH` is the flank of that junction."""


DEFAULT_SINUS_PARAMETERS = SinusParameters()


def find_sinuses(segment: VesselSegment, parameters: SinusParameters = DEFAULT_SINUS_PARAMETERS) -> list[slice]:
    """Return the sections of each sinus in order. Sinuses in `segment.edits` replace the automatic detection."""
    if segment.edits.sinuses is None:
        sinuses = _detect_sinuses(segment, parameters)
    else:
        sinuses = []
        for interval in segment.edits.sinuses:
            sections = segment.find_sections_between(interval.first_um, interval.last_um)
            if sections is not None:
                sinuses.append(sections)
    return sorted(sinuses, key=lambda sinus: sinus.start)


def _detect_sinuses(segment: VesselSegment, parameters: SinusParameters) -> list[slice]:
    """Return the sections of each sinus, in order of decreasing dilation."""
    diameters_um = measure_sections(segment)["inner_diameter_um"]
    # Projects of formats 1 and 2 keep the sinuses that they had.
    is_branch = segment.has_flag(SectionFlag.BRANCH) & (not segment.uses_legacy_rules)
    valid_indices = np.flatnonzero(get_included_mask(segment) & ~is_branch & (diameters_um > 0))
    if len(valid_indices) < parameters.min_section_count:
        return []
    sections_per_diameter = float(np.median(diameters_um[valid_indices])) / segment.frames.pitch
    diameters_um = np.interp(np.arange(len(segment)), valid_indices, diameters_um[valid_indices])
    dilations = _compute_dilations(diameters_um, sections_per_diameter, parameters)

    branch_distance = round(parameters.min_branch_distance_diameters * sections_per_diameter)
    is_near_branch = scipy.ndimage.maximum_filter1d(is_branch, 2 * branch_distance + 1)
    is_doubtful = get_low_confidence_mask(segment) & (not segment.uses_legacy_rules)
    min_length_sections = sections_per_diameter / parameters.min_length_divisor

    sinuses = []
    is_unassigned = np.ones(len(segment), bool)
    candidate_count = np.count_nonzero(dilations >= parameters.min_dilation)
    for peak_index in np.argsort(-dilations)[:candidate_count]:
        if not is_unassigned[peak_index]:
            continue
        is_dilated = is_unassigned & (dilations > parameters.boundary_fraction * dilations[peak_index])
        dilation = _find_run(is_dilated, peak_index)
        # A run that is adjacent to a larger sinus is the flank of that sinus.
        is_isolated = is_unassigned[max(dilation.start - 1, 0) : dilation.stop + 1].all()
        if is_isolated and not is_near_branch[peak_index]:
            sinus = _find_run(is_dilated & ~is_branch, peak_index)
            is_long = sinus.stop - sinus.start > min_length_sections
            if is_long and is_doubtful[sinus].mean() <= parameters.max_doubtful_fraction:
                sinuses.append(sinus)
        is_unassigned[dilation] = False
    return sinuses


def _find_run(mask: Bools, index: int) -> slice:
    """Return the run of true values in `mask` that contains `index`."""
    [(start, stop)] = [run for run in find_runs(mask) if run[0] <= index < run[1]]
    return slice(int(start), int(stop))


def _compute_dilations(diameters_um: Floats, sections_per_diameter: float, parameters: SinusParameters) -> Floats:
    """Return the dilation of each of the (section,) `diameters_um`."""
    smoothed_um = scipy.ndimage.gaussian_filter1d(diameters_um, sections_per_diameter / parameters.sigmas_per_diameter)
    # A morphological opening removes peaks and preserves a taper. The padding assumes a constant diameter at each end.
    window_size = int(parameters.max_length_diameters * sections_per_diameter) + 3
    padded_um = np.pad(smoothed_um, window_size, "edge")
    baseline_um = scipy.ndimage.grey_opening(padded_um, window_size)[window_size:-window_size]
    return smoothed_um / baseline_um - 1
