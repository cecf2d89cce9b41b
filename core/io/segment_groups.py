"""The HDF5 groups of a segment and of an annotation."""

from collections.abc import Sequence
from dataclasses import replace

import h5py
import numpy as np

from core.domain.annotations import ContourAnnotation
from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.domain.edits import CenterlineInterval, Edits, ExclusionInterval, PointConstraint, Trim
from core.domain.enums import Appearance, PointStatus, SectionFlag
from core.domain.segment import VesselSegment
from core.io.hdf5 import (
    check_shape,
    list_numbered_items,
    read_attributes,
    read_finite_array,
    write_array,
    write_attributes,
)
from core.utils.arrays import Floats, Ints, as_triple

_ROUNDING_TOLERANCE = 0.01


def write_segment(segment: VesselSegment, group: h5py.Group) -> None:
    attributes = {
        "name": segment.name or None,
        "run": segment.run_id,
        "closed": segment.is_closed,
        "appearance": segment.appearance,
        "stale": segment.is_stale,
        "pixel_um": segment.pixel_um,
    }
    write_attributes(group, attributes)
    write_array(group, "origin_um", segment.origin_um)
    write_array(group, "axes", segment.axes)
    write_array(group, "points_um", segment.points_um)
    write_array(group, "confidence", segment.confidence)
    write_array(group, "status", segment.status)
    write_array(group, "flags", segment.flags)
    _write_edits(segment.edits, group)
    for index, diagnostic in enumerate(segment.diagnostics):
        write_attributes(
            group.create_group(f"diagnostics/{index}"), {"code": diagnostic.code.value, **diagnostic.values}
        )


def read_segment(group: h5py.Group, segment_id: int) -> VesselSegment:
    """Invert `write_segment`."""
    attributes = read_attributes(group)
    pixel_um = attributes.get("pixel_um")
    if pixel_um is not None and not 0 < pixel_um < np.inf:
        raise ValueError(f"{group.name} has the pixel size {pixel_um}")
    return replace(
        read_segment_geometry(group),
        id=segment_id,
        name=attributes.get("name", ""),
        run_id=attributes["run"],
        pixel_um=pixel_um,
        diagnostics=tuple(map(_read_diagnostic, list_numbered_items(group, "diagnostics"))),
    )


def read_segment_geometry(group: h5py.Group) -> VesselSegment:
    """Read the borders and the edits, whose layout is the same in all format versions."""
    attributes = read_attributes(group)
    _check_array_shapes(group)
    segment = VesselSegment(
        origin_um=read_finite_array(group["origin_um"]),
        axes=read_finite_array(group["axes"]),
        points_um=read_finite_array(group["points_um"]),
        confidence=read_finite_array(group["confidence"]),
        status=read_finite_array(group["status"]),
        flags=read_finite_array(group["flags"]),
        is_closed=bool(attributes["closed"]),
        appearance=Appearance(attributes["appearance"]),
        edits=_read_edits(group),
        is_stale=bool(attributes.get("stale")),
    )
    if fault := _find_invalid_values(segment):
        raise ValueError(f"{group.name} has {fault}")
    return segment


def _check_array_shapes(group: h5py.Group) -> None:
    """Raise `ValueError` unless the per-section datasets of a segment's `group` have consistent shapes."""
    _check_border_shape(group["confidence"], (None, None, None), border_axis=1)
    point_shape = group["confidence"].shape
    section_count = point_shape[0]
    check_shape(group["origin_um"], (section_count, 3))
    check_shape(group["axes"], (section_count, 2, 3))
    check_shape(group["points_um"], (*point_shape, 2))
    check_shape(group["status"], point_shape)
    check_shape(group["flags"], (section_count,))


def _check_border_shape(dataset: h5py.Dataset, expected_shape: tuple[int | None, ...], border_axis: int) -> None:
    """Apply `check_shape`, and require one or two borders, with at least three points on the axis after theirs."""
    check_shape(dataset, expected_shape)
    border_count, point_count = dataset.shape[border_axis : border_axis + 2]
    if 0 in dataset.shape or border_count > 2 or point_count < 3:
        raise ValueError(f"{dataset.name} has the shape {dataset.shape}, which is not that of one or two borders")


def _find_invalid_values(segment: VesselSegment) -> str | None:
    """Describe the first invariant of `VesselSegment` that `segment` violates, or return None."""
    if not np.linalg.norm(np.diff(segment.origin_um, axis=0), axis=1).all():
        return "adjacent sections with equal origins"
    if not np.allclose(segment.axes @ segment.axes.mT, np.eye(2), atol=_ROUNDING_TOLERANCE):
        return "axes that are not orthonormal"
    if not (segment.points_um != segment.points_um[:, :, :1]).any():
        return "borders whose points all coincide"
    if segment.confidence.min() < -_ROUNDING_TOLERANCE or segment.confidence.max() > 1 + _ROUNDING_TOLERANCE:
        return "a confidence outside 0 to 1"
    if not _is_integer_range(segment.status, max(PointStatus)):
        return "an unknown point status"
    if not _is_integer_range(segment.flags, ~SectionFlag(0)):
        return "unknown section flags"
    return None


def _is_integer_range(values: Ints, maximum: int) -> bool:
    """Return whether `values` has an integer dtype, and lies between 0 and `maximum`."""
    return values.dtype.kind in "iu" and int(values.min()) >= 0 and int(values.max()) <= maximum


def _read_diagnostic(group: h5py.Group) -> Diagnostic:
    values = read_attributes(group)
    code = DiagnosticCode(values.pop("code"))
    return Diagnostic(code, values)


def _write_edits(edits: Edits, group: h5py.Group) -> None:
    tables: dict[str, Sequence[Sequence[float]]] = {
        "pins": [(constraint.border, *constraint.position_um) for constraint in edits.point_constraints],
        "stretches": [(interval.is_excluded, *interval.first_um, *interval.last_um) for interval in edits.exclusions],
        "trims": [(*trim.position_um, *trim.kept_side_um) for trim in edits.trims],
        "path": edits.centerline_um,
    }
    for key, rows in tables.items():
        if rows:
            write_array(group, key, np.array(rows, float))
    if edits.ranges:
        _write_intervals(edits.ranges, group.create_group("ranges"))
    # An empty group means that there are no sinuses, and an absent one that they are detected.
    if edits.sinuses is not None:
        _write_intervals(edits.sinuses, group.create_group("sinuses"))
    if edits.flow:
        _write_intervals([edits.flow], group.create_group("flow"))


def _write_intervals(intervals: Sequence[CenterlineInterval], group: h5py.Group) -> None:
    for index, interval in enumerate(intervals):
        dataset = write_array(group, str(index), np.array([interval.first_um, interval.last_um]))
        write_attributes(dataset, {"name": interval.name or None})


def _read_edits(group: h5py.Group) -> Edits:
    def read_rows(key: str, column_count: int) -> Floats:
        return read_finite_array(group[key], (None, column_count)) if key in group else np.empty(0)

    def read_intervals(key: str) -> tuple[CenterlineInterval, ...]:
        return tuple(map(_read_interval, list_numbered_items(group, key)))

    return Edits(
        point_constraints=tuple(PointConstraint(int(row[0] > 0), as_triple(row[1:])) for row in read_rows("pins", 4)),
        exclusions=tuple(
            ExclusionInterval(bool(row[0]), as_triple(row[1:4]), as_triple(row[4:]))
            for row in read_rows("stretches", 7)
        ),
        trims=tuple(Trim(as_triple(row[:3]), as_triple(row[3:])) for row in read_rows("trims", 6)),
        centerline_um=tuple(map(as_triple, read_rows("path", 3))),
        ranges=read_intervals("ranges"),
        sinuses=read_intervals("sinuses") if "sinuses" in group else None,
        flow=_read_interval(group["flow/0"]) if "flow" in group else None,
    )


def _read_interval(dataset: h5py.Dataset) -> CenterlineInterval:
    first_um, last_um = map(as_triple, read_finite_array(dataset, (2, 3)))
    return CenterlineInterval(first_um, last_um, read_attributes(dataset).get("name", ""))


def write_annotation(annotation: ContourAnnotation, group: h5py.Group) -> None:
    write_attributes(group, {"drawn": annotation.is_drawn, "closed": annotation.is_closed})
    write_array(group, "points_um", annotation.points_um)


def read_annotation(group: h5py.Group) -> ContourAnnotation:
    attributes = read_attributes(group)
    _check_border_shape(group["points_um"], (None, None, 3), border_axis=0)
    points_um = read_finite_array(group["points_um"])
    return ContourAnnotation(points_um, bool(attributes["drawn"]), bool(attributes["closed"]))
