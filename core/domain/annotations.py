"""Contour annotations, and their construction from clicked points."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from core.geometry import contours
from core.geometry.frames import SectionFrames
from core.utils.arrays import Floats, Points
from core.utils.errors import InputError

_CONTOUR_POINT_COUNT = 180
_SPLINE_SAMPLE_COUNT = 720
_MIN_CLICK_COUNT = 3
_DUPLICATE_POINT_RELATIVE_TOLERANCE = 1e-9
_MIN_RELATIVE_LUMEN_AREA = 0.02
"""The minimum area of a drawn inner border, as a fraction of the outer border's squared diameter."""


@dataclass(frozen=True, eq=False)
class ContourAnnotation:
    """The true borders in one plane, which the user has drawn or accepted. It is independent of any segment."""

    points_um: Floats
    """(border, point, 3) stack coordinates, the inner border first."""
    is_drawn: bool
    """True if the user drew the borders, and False if they are those of an accepted section."""
    is_closed: bool = True

    @classmethod
    def from_clicks(cls, first_um: Floats, second_um: Floats) -> Self:
        """Interpolate two coplanar (point, 3) sequences into smooth closed borders. Either may be the inner one.

        Raises `InputError` if the inner border is degenerate or the borders cross.
        """
        plane = fit_plane(np.concatenate([first_um, second_um]))
        borders_um = []
        for clicks_um in (first_um, second_um):
            projected_um, _ = plane.project(clicks_um[None])
            borders_um.append(interpolate_closed_contour(projected_um[0]))
        inner_um, outer_um = sorted(borders_um, key=lambda border_um: float(contours.compute_area(border_um)))
        outer_diameter_um = np.ptp(abs(outer_um - outer_um[0]))
        if contours.compute_area(inner_um) < _MIN_RELATIVE_LUMEN_AREA * outer_diameter_um**2:
            raise InputError("That outline encloses next to nothing. Click points all around the border, in order.")
        if not all(contours.contains_point(outer_um, point_um) for point_um in inner_um):
            raise InputError("The two borders cross. Outline them again, with more points where the wall is thin.")
        return cls(plane.to_stack_coordinates(np.array([[inner_um, outer_um]]))[0], is_drawn=True)

    @property
    def center_um(self) -> Floats:
        """(3,): the mean of the inner border's points."""
        return self.points_um[0].mean(0)

    @cached_property
    def plane(self) -> SectionFrames:
        """The least-squares plane through all points, as a single frame."""
        return fit_plane(self.points_um.reshape(-1, 3))

    @property
    def is_trainable(self) -> bool:
        """Whether the annotation has two closed borders, which training requires."""
        return self.is_closed and len(self.points_um) == 2

    def rescale_coordinates(self, factors_zyx: Floats) -> Self:
        """Return the annotation with every point multiplied by the (3,) `factors_zyx`."""
        return replace(self, points_um=self.points_um * factors_zyx)


def fit_plane(points: Floats) -> SectionFrames:
    """Return the least-squares plane through (point, 3) `points`, as a single frame at their mean."""
    center = points.mean(0)
    _, _, principal_axes = np.linalg.svd(points - center, full_matrices=False)
    return SectionFrames(center[None], principal_axes[None, :2])


def interpolate_closed_contour(clicks: Points) -> Points:
    """Return a resampled periodic spline through the (point,) `clicks`, oriented so that its area is positive.

    The clicks may be in either direction. Raises `InputError` if fewer than three are distinct.
    """
    # Every command imports this module, and importing SciPy would slow the short ones.
    from scipy.interpolate import CubicSpline

    knots = np.append(clicks, clicks[0])
    is_distinct = abs(np.diff(knots)) > _DUPLICATE_POINT_RELATIVE_TOLERANCE * abs(knots).max()
    knots = knots[np.append(True, is_distinct)]
    if len(knots) - 1 < _MIN_CLICK_COUNT:
        raise InputError("A border needs at least three points.")
    # A periodic spline requires identical end knots, and the closing knot may have been removed as a duplicate.
    knots[-1] = knots[0]
    # The parameterization is centripetal: each step is the square root of the chord length.
    knot_parameters = np.append(0, np.sqrt(abs(np.diff(knots))).cumsum())
    spline = CubicSpline(knot_parameters, knots, bc_type="periodic")
    contour = spline(np.linspace(0, knot_parameters[-1], _SPLINE_SAMPLE_COUNT, endpoint=False))
    oriented_contour = contour if contours.compute_area(contour) > 0 else contour[::-1]
    return contours.resample_contour(oriented_contour, _CONTOUR_POINT_COUNT)
