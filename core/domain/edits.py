"""The user's edits to a segment.

Positions are stack coordinates (z, y, x in µm), not section indices, so edits can be replayed on a new segmentation.
"""

from dataclasses import dataclass, replace
from typing import Self

from core.utils.arrays import Floats, Triple, as_triple


@dataclass(frozen=True)
class PointConstraint:
    """A point that a border must pass through."""

    border: int
    """The border's index: 0 is the inner border and 1 the outer."""
    position_um: Triple

    def rescale_coordinates(self, factors_zyx: Floats) -> Self:
        return replace(self, position_um=_rescale_point(self.position_um, factors_zyx))


@dataclass(frozen=True)
class ExclusionInterval:
    """Excludes the sections between two centerline points from the measurements, or includes them again."""

    is_excluded: bool
    first_um: Triple
    last_um: Triple

    def rescale_coordinates(self, factors_zyx: Floats) -> Self:
        first_um = _rescale_point(self.first_um, factors_zyx)
        last_um = _rescale_point(self.last_um, factors_zyx)
        return replace(self, first_um=first_um, last_um=last_um)


@dataclass(frozen=True)
class Trim:
    """A centerline point at which the segment ends."""

    position_um: Triple
    kept_side_um: Triple
    """A nearby point on the side that is kept."""

    def rescale_coordinates(self, factors_zyx: Floats) -> Self:
        position_um = _rescale_point(self.position_um, factors_zyx)
        kept_side_um = _rescale_point(self.kept_side_um, factors_zyx)
        return replace(self, position_um=position_um, kept_side_um=kept_side_um)


@dataclass(frozen=True)
class CenterlineInterval:
    """A directed interval between two centerline points."""

    first_um: Triple
    last_um: Triple
    name: str = ""

    def rescale_coordinates(self, factors_zyx: Floats) -> Self:
        first_um = _rescale_point(self.first_um, factors_zyx)
        last_um = _rescale_point(self.last_um, factors_zyx)
        return replace(self, first_um=first_um, last_um=last_um)


@dataclass(frozen=True)
class Edits:
    """All edits to one segment. The edits of each kind are in chronological order."""

    point_constraints: tuple[PointConstraint, ...] = ()
    exclusions: tuple[ExclusionInterval, ...] = ()
    trims: tuple[Trim, ...] = ()
    centerline_um: tuple[Triple, ...] = ()
    """Control points in the lumen from one end to the other. Empty unless the user has moved the centerline."""
    ranges: tuple[CenterlineInterval, ...] = ()
    """Named intervals that are summarized separately."""
    sinuses: tuple[CenterlineInterval, ...] | None = None
    """None means that the sinuses are detected automatically."""
    flow: CenterlineInterval | None = None
    """An interval from upstream to downstream, or None if the flow direction is not set."""

    def rescale_coordinates(self, factors_zyx: Floats) -> Self:
        """Return the edits with every position multiplied by the (3,) `factors_zyx`."""
        sinuses = None
        if self.sinuses is not None:
            sinuses = tuple(sinus.rescale_coordinates(factors_zyx) for sinus in self.sinuses)
        return type(self)(
            point_constraints=tuple(point.rescale_coordinates(factors_zyx) for point in self.point_constraints),
            exclusions=tuple(exclusion.rescale_coordinates(factors_zyx) for exclusion in self.exclusions),
            trims=tuple(trim.rescale_coordinates(factors_zyx) for trim in self.trims),
            centerline_um=tuple(_rescale_point(point_um, factors_zyx) for point_um in self.centerline_um),
            ranges=tuple(interval.rescale_coordinates(factors_zyx) for interval in self.ranges),
            sinuses=sinuses,
            flow=None if self.flow is None else self.flow.rescale_coordinates(factors_zyx),
        )


def _rescale_point(point_um: Triple, factors_zyx: Floats) -> Triple:
    return as_triple(factors_zyx * point_um)
