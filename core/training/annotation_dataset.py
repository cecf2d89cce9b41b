"""Converting the sections that the user has outlined or accepted into labeled stacks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.ndimage import map_coordinates

from core.domain.annotations import ContourAnnotation
from core.domain.channels import ChannelSelection
from core.domain.ground_truth import GroundTruthContours
from core.domain.segment import VesselSegment
from core.domain.stack import Stack
from core.geometry import contours
from core.geometry.frames import SectionFrames, rotate_vectors
from core.imaging.artifact_correction import correct_channels
from core.meshing.voxelization import voxelize_segments
from core.nn.emission import CONTEXT_SECTION_COUNT
from core.training.labeled_stack import LabeledStack
from core.utils.arrays import Floats, Ints, subsample_uniformly
from core.utils.errors import InputError
from core.utils.parallel import map_parallel

_CONTOUR_POINT_COUNT = 360


@dataclass(frozen=True, kw_only=True)
class AnnotationDatasetParameters:
    """The number of slabs, and the margin that each has around its annotation."""

    max_annotation_count: int = 40
    """Neighboring sections are nearly identical, so more would only cost time."""
    base_margin_px: float = 12
    """The constant part of the margin."""
    margin_radii: float = 0.8
    """The part of the margin that is proportional to the annotation's radius."""
    max_margin_px: float = 70
    """The limit of the sum of both parts."""


DEFAULT_ANNOTATION_DATASET_PARAMETERS = AnnotationDatasetParameters()


def extract_labeled_stacks(
    stack: Stack,
    channels: ChannelSelection,
    annotations: Sequence[ContourAnnotation],
    parameters: AnnotationDatasetParameters = DEFAULT_ANNOTATION_DATASET_PARAMETERS,
) -> Sequence[LabeledStack]:
    """Return a slab of `stack`, summed over `channels`, around each of `annotations` that has two closed borders.

    Only the middle plane of a slab is labeled. Raises `InputError` if no annotation qualifies.
    """
    trainable = [annotation for annotation in annotations if annotation.is_trainable]
    if not trainable:
        raise InputError("There is nothing to learn from yet. Accept or outline a section with two closed borders.")
    [corrected] = correct_channels(stack, channels.merged)
    merged_stack = Stack(corrected.image[None], stack.get_spacing_um(), stack.name)
    selected = subsample_uniformly(trainable, parameters.max_annotation_count)
    return list(map_parallel(partial(_extract_labeled_slab, merged_stack, parameters), selected))


def _extract_labeled_slab(
    stack: Stack, parameters: AnnotationDatasetParameters, annotation: ContourAnnotation
) -> LabeledStack:
    """Resample the single channel of `stack` in a few planes that are parallel to `annotation`."""
    spacing_um = np.array(stack.get_spacing_um())
    axis, slab_axes = _compute_slab_axes(annotation.plane.normal[0])
    normal = slab_axes[axis]
    # If the annotation lies in an image plane, a center on the voxel grid makes the slab an exact crop.
    center_um = np.rint(annotation.center_um / spacing_um) * spacing_um
    center_um += normal * (normal @ (annotation.center_um - center_um))
    offsets_um = (annotation.points_um - center_um) @ slab_axes.T

    radius_um = abs(offsets_um).max()
    margin_um = parameters.margin_radii * radius_um + parameters.base_margin_px * stack.pixel_um
    margin_um = min(margin_um, parameters.max_margin_px * stack.pixel_um)
    center_voxel = np.ceil((radius_um + margin_um) / spacing_um).astype(int)
    center_voxel[axis] = min(CONTEXT_SECTION_COUNT, stack.shape_zyx[axis] // 2)

    voxel_offsets = np.moveaxis(np.indices(2 * center_voxel + 1), 0, -1) - center_voxel
    positions_um = (voxel_offsets * spacing_um) @ slab_axes + center_um
    coordinates = np.moveaxis(positions_um / spacing_um, -1, 0)
    image = map_coordinates(stack.image[0], coordinates, output=np.float32, order=1, mode="nearest")
    slab = Stack(np.nan_to_num(image)[None], stack.voxel_size_um, stack.name)
    return LabeledStack(slab, ChannelSelection(), _label_center_plane(slab, axis, center_voxel, offsets_um))


def _compute_slab_axes(normal: Floats) -> tuple[int, Floats]:
    """Return the stack axis that is nearest to `normal`, and the (axis, 3) directions of the slab's z, y and x.

    They result from the smallest rotation that aligns that axis with `normal`, so that z remains the blurred axis.
    """
    axis = int(abs(normal).argmax())
    normal = normal * np.sign(normal[axis])
    slab_axes = rotate_vectors(np.eye(3), np.eye(3)[axis], normal)
    slab_axes[axis] = normal
    return axis, slab_axes


def _label_center_plane(slab: Stack, axis: int, center_voxel: Ints, offsets_um: Floats) -> GroundTruthContours:
    """Rasterize borders that lie at (border, point, 3) `offsets_um` from `center_voxel`, in its plane along `axis`."""
    center_um = center_voxel * np.array(slab.get_spacing_um())
    frames = SectionFrames.from_image_planes(axis, center_um[[axis]] / slab.pixel_um)
    borders, _ = frames.project((offsets_um + center_um)[None] / slab.pixel_um)
    has_positive_area = contours.compute_area(borders).mean() > 0
    borders = contours.resample_contour(borders if has_positive_area else borders[..., ::-1], _CONTOUR_POINT_COUNT)
    segment = VesselSegment.from_px(
        frames,
        borders,
        confidence=np.ones((1, 2, 1)),
        status=np.zeros((1, 2, 1), int),
        pixel_um=slab.pixel_um,
        arc_centers=None,
    )
    labels = voxelize_segments([segment], slab.shape_zyx, slab.get_spacing_um())
    return GroundTruthContours(labels, axis, center_voxel[[axis]], borders)
