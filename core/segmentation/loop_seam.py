"""Joining the last section of a closed loop to its first, so that any section can become the first."""

from dataclasses import replace

import numpy as np

from core.domain.segment import VesselSegment
from core.geometry.frames import normalize_vectors, rotate_vectors
from core.utils.arrays import Floats, Pixels

_MIN_SEAM_SECTIONS = 0.5
"""A last section that is less than this many section spacings before the first one repeats it."""


def join_seam(loop: VesselSegment) -> VesselSegment:
    """Return `loop` once round, with the axes and the point indices of its last section leading into its first.

    Rotation-minimizing frames return twisted from a loop that is not planar. That twist is spread over all sections.
    The borders stay where they are in the stack.
    """
    loop = _remove_overlap(loop)
    fractions = np.arange(len(loop)) / len(loop)
    loop = _rotate_axes(loop, fractions * _measure_twist_rad(loop))
    if loop.is_closed:
        loop = _shift_point_indices(loop, fractions * _measure_index_shift(loop))
    return _fill_gap(loop)


def _remove_overlap(loop: VesselSegment) -> VesselSegment:
    """Drop the last sections of `loop` that reach or pass its first section."""
    first_normal = loop.frames.normal[0]
    forward = first_normal * np.sign(first_normal @ (loop.origin_um[1] - loop.origin_um[0]))
    offsets_um = loop.origin_um - loop.origin_um[0]
    is_past_first = offsets_um @ forward > -_MIN_SEAM_SECTIONS * loop.frames.pitch
    is_overlapping = is_past_first & (np.linalg.norm(offsets_um, axis=1) < loop.max_seam_um)
    overlap_count = int(is_overlapping[::-1].argmin())
    return loop.select_sections(slice(len(loop) - overlap_count))


def _measure_twist_rad(loop: VesselSegment) -> float:
    """Return the rotation about its normal that makes the last frame of `loop` continue into the first."""
    normals = loop.frames.normal
    transported_axes = rotate_vectors(loop.axes[-1], normals[-1], normals[0])
    cosine, sine = transported_axes @ loop.axes[0, 0]
    return float(np.arctan2(sine, cosine))


def _rotate_axes(loop: VesselSegment, angles_rad: Floats) -> VesselSegment:
    """Rotate each section's axes by the (section,) `angles_rad`, and express its borders in them."""
    cosines = np.cos(angles_rad)
    sines = np.sin(angles_rad)
    rotations = np.stack([cosines, sines, -sines, cosines], 1).reshape(-1, 2, 2)
    points_um = loop.points_um @ rotations.mT[:, None]
    return replace(loop, axes=rotations @ loop.axes, points_um=points_um.astype(loop.points_um.dtype))


def _measure_index_shift(loop: VesselSegment) -> int:
    """Return the signed index of the point of the last section that corresponds to point 0 of the first."""
    first = loop.get_contours(0).mean(0)
    last = loop.get_contours(-1).mean(0)
    correlation = np.fft.ifft(np.fft.fft(last) * np.fft.fft(first).conj()).real
    half_count = len(first) // 2
    return (int(correlation.argmax()) + half_count) % len(first) - half_count


def _shift_point_indices(loop: VesselSegment, shifts: Floats) -> VesselSegment:
    """Resample each section's borders so that they start at its fractional point index in the (section,) `shifts`."""
    point_count = loop.points_um.shape[2]
    positions = (np.arange(point_count) + shifts[:, None])[:, None]

    def select_points(values: Pixels, indices: Floats) -> Pixels:
        return np.take_along_axis(values, indices.astype(int) % point_count, axis=2)

    borders_um = loop.get_contours()
    lower_um = select_points(borders_um, np.floor(positions))
    upper_um = select_points(borders_um, np.ceil(positions))
    borders_um = lower_um + positions % 1 * (upper_um - lower_um)
    return replace(
        loop,
        points_um=np.stack([borders_um.real, borders_um.imag], -1).astype(loop.points_um.dtype),
        confidence=select_points(loop.confidence, np.rint(positions)),
        status=select_points(loop.status, np.rint(positions)),
    )


def _fill_gap(loop: VesselSegment) -> VesselSegment:
    """Append sections that are interpolated from the last of `loop` to its first, so that the spacing is even."""
    step_count = round(float(np.linalg.norm(loop.origin_um[-1] - loop.origin_um[0])) / loop.frames.pitch)
    if step_count <= 1:
        return loop
    fractions = np.arange(1, step_count) / step_count

    def interpolate_ends(values: Floats) -> Floats:
        return (values[-1] + np.multiply.outer(fractions, values[0] - values[-1])).astype(values.dtype)

    first_axes, second_axes = interpolate_ends(loop.axes).swapaxes(0, 1)
    first_axes = normalize_vectors(first_axes)
    second_axes = normalize_vectors(second_axes - np.vecdot(second_axes, first_axes)[:, None] * first_axes)
    gap = replace(
        loop.select_sections(np.where(fractions < 0.5, -1, 0)),
        origin_um=interpolate_ends(loop.origin_um),
        axes=np.stack([first_axes, second_axes], 1),
        points_um=interpolate_ends(loop.points_um),
    )
    return VesselSegment.concatenate([loop, gap])
