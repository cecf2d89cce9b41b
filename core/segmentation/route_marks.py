"""Marking a solved segment with what its route showed: its junctions, and why each end ends."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.domain.enums import EndReason, SectionFlag
from core.domain.segment import VesselSegment
from core.domain.segment_ends import END_NAMES, create_end_diagnostic
from core.geometry.frames import normalize_vectors
from core.imaging.volume import VolumeView
from core.segmentation.detection.locator import LocatedVessel
from core.segmentation.detection.route_ends import is_at_boundary
from core.utils.arrays import Floats


def mark_segment(segment: VesselSegment, vessel: LocatedVessel, volume: VolumeView, pixel_um: float) -> VesselSegment:
    """Return `segment`, which was solved along `vessel` in `volume`, with flags and diagnostics."""
    centers_px = segment.origin_um / pixel_um
    _, track_sections = KDTree(vessel.track.frames.origin).query(centers_px)
    junction_flags = np.where(vessel.junction_mask[track_sections], SectionFlag.BRANCH, 0)
    segment = replace(segment, flags=segment.flags | junction_flags.astype(np.uint8))
    other_vessels = [_report_other_vessel(point_px, volume) for point_px in vessel.other_vessel_points_px]
    return segment.with_diagnostics(*_report_ends(segment, vessel, replace(volume, axis=0), pixel_um), *other_vessels)


def _report_ends(
    segment: VesselSegment, vessel: LocatedVessel, volume: VolumeView, pixel_um: float
) -> list[Diagnostic]:
    """The solver drops end sections that show no wall. An end keeps the route's reason unless it has moved far."""
    track = vessel.track
    centers_px = segment.origin_um / pixel_um
    trimmed_px = np.linalg.norm(centers_px[[0, -1]] - track.centers[[0, -1]], axis=1)
    if track.is_ring and np.linalg.norm(segment.origin_um[0] - segment.origin_um[-1]) < segment.max_seam_um:
        return [Diagnostic(DiagnosticCode.CLOSED_LOOP)]
    diagnostics = []
    for index, name in zip((0, -1), END_NAMES, strict=True):
        reason = vessel.end_reasons[index]
        radius_px = track.radii_px[index]
        if trimmed_px[index] > radius_px:
            direction = normalize_vectors(track.centers[index] - centers_px[index])
            is_leaving = is_at_boundary(volume, centers_px[index], direction, radius_px)
            reason = EndReason.BOUNDARY if is_leaving else EndReason.NO_EVIDENCE
        diagnostics.append(create_end_diagnostic(name, reason))
    return diagnostics


def _report_other_vessel(point_px: Floats, volume: VolumeView) -> Diagnostic:
    z, y, x = np.rint(point_px / volume.spacing_zyx).clip(0, np.subtract(volume.image.shape, 1)).astype(int).tolist()
    return Diagnostic(DiagnosticCode.OTHER_VESSEL, {"z": z, "y": y, "x": x})
