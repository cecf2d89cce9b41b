"""The first stage of the default method: from a request to the track of one vessel."""

from dataclasses import replace

import numpy as np

from core.nn.segmentation_networks import SegmentationNetworks
from core.segmentation.borders.fine_pass import InputVolume
from core.segmentation.borders.solver import BorderSolver
from core.segmentation.detection.course import DEFAULT_COURSE_PARAMETERS
from core.segmentation.detection.detector_loading import load_detector
from core.segmentation.detection.locator import (
    LocatedVessel,
    VesselLocator,
    create_no_vessel_error,
    get_search_axes,
    get_seed_px,
)
from core.segmentation.detection.track import Track
from core.segmentation.method import SearchRequest
from core.segmentation.polarity import choose_polarity
from core.segmentation.seed_circles import choose_seeded_vessel
from core.utils.progress import Progress


def locate_vessel(request: SearchRequest, networks: SegmentationNetworks, progress: Progress) -> LocatedVessel:
    """Return the vessel that `request` selects, or raise `NoVesselError`."""
    settings = replace(request.settings, appearance=request.settings.appearance or networks.appearance)
    volume = request.volumes[-1]
    locator = VesselLocator(load_detector(request.checkpoint), volume, settings, progress, allows_steering=True)

    def create_solver(track: Track) -> BorderSolver:
        inputs = [InputVolume(replace(volume, axis=track.nearest_axis), track.has_bright_lumen)]
        return BorderSolver(networks, inputs, request.pixel_um, settings)

    vessel = locator.locate_along_path(request.centerline_px) if request.centerline_um else locator.locate_vessel()
    if vessel and not settings.appearance:
        vessel = replace(vessel, track=choose_polarity(vessel.track, volume, create_solver))

    seed_px = get_seed_px(volume, settings)
    axis = vessel.track.axis if vessel else min(get_search_axes(settings), key=volume.image.shape.__getitem__)
    has_few_planes = axis is not None and volume.image.shape[axis] < DEFAULT_COURSE_PARAMETERS.min_steering_plane_count
    if seed_px and not request.centerline_um and axis is not None and has_few_planes:
        polarities = [settings.appearance.has_bright_lumen] if settings.appearance else [False, True]
        vessel = choose_seeded_vessel(vessel, create_solver, replace(volume, axis=axis), np.array(seed_px), polarities)
    if not vessel:
        raise create_no_vessel_error(settings)
    return vessel
