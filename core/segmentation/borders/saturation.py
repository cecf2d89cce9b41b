"""Detecting a wall that is brighter than the detector's range. Clipping flattens its profile, as a thick wall does."""

from dataclasses import dataclass

import numpy as np

from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.segmentation.borders.fine_pass import DecodedBorders, FinePass


@dataclass(frozen=True, kw_only=True)
class SaturationParameters:
    """Noise makes the maximum of an unclipped wall unique, whereas many rays across a clipped wall share theirs."""

    sample_count: int = 17
    """The number of samples on each ray, which span twice the median thickness."""
    tolerance: float = 1e-4
    """A ray is saturated if its peak is within this fraction of the intensity range from the maximum of all rays."""
    min_reported_fraction: float = 0.1
    """A lower fraction of saturated rays is not reported."""


DEFAULT_SATURATION_PARAMETERS = SaturationParameters()


def report_saturation(
    decoded: DecodedBorders, fine_pass: FinePass, parameters: SaturationParameters = DEFAULT_SATURATION_PARAMETERS
) -> list[Diagnostic]:
    """Return a diagnostic if the bright wall between the two borders of `decoded`, from `fine_pass`, is saturated."""
    if fine_pass.volumes[-1].has_bright_lumen:
        return []
    thickness_px = np.median(np.diff(decoded.states, axis=1)) * fine_pass.rays.step_px
    profiles = fine_pass.sample_wall_profiles(decoded, np.linspace(-1, 1, parameters.sample_count) * thickness_px)
    if not profiles.size:
        return []
    saturation_level = profiles.max() - parameters.tolerance * np.ptp(profiles)
    fraction = float((profiles.max(1) > saturation_level).mean())
    if fraction < parameters.min_reported_fraction:
        return []
    return [Diagnostic(DiagnosticCode.WALL_SATURATED, {"fraction": fraction})]
