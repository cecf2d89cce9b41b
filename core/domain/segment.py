"""The result that every method returns, and that editing, measurement, meshing and the views read."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, ClassVar, Concatenate, Self

import numpy as np

from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.domain.edits import CenterlineInterval, Edits
from core.domain.enums import Appearance, PointStatus, SectionFlag
from core.geometry import contours
from core.geometry.frames import SectionFrames
from core.utils.arrays import Bools, Floats, Ints, Points, Triple, as_triple

TOLERANCE_PX = 1.5
"""Confidence is the probability that a border point lies within this distance of the true border."""
BORDER_POINT_COUNT = 180
"""The number of points that the methods give each border."""
_NEAREST_ORIGIN_RATIO = 1.2
"""In a bend, the planes of distant sections also pass close to a point. A section is therefore a candidate only if its
origin is at most this many times as far from the point as the nearest origin."""
_MAX_SEAM_SECTIONS = 3
"""The ends of a loop may always be this many section spacings apart, however narrow the vessel is."""


def cache_on_segment[**P, R](
    function: Callable[Concatenate[VesselSegment, P], R],
) -> Callable[Concatenate[VesselSegment, P], R]:
    """Cache the results of `function` on the segment that is its first argument. Other arguments must be hashable."""

    @wraps(function)
    def get_cached(segment: VesselSegment, /, *args: P.args, **kwargs: P.kwargs) -> R:
        key = (function, args, tuple(kwargs.items()))
        # Another thread may clear the cache at any time, so it is read only once.
        result = segment.cache.get(key)
        if result is None:
            result = function(segment, *args, **kwargs)
            segment.cache[key] = result
        return result

    return get_cached


@dataclass(frozen=True, eq=False)
class VesselSegment:
    """An unbranched piece of vessel: a sequence of sections, and the borders in each.

    Stack coordinates are z, y, x in µm from the center of voxel 0.
    """

    ARRAY_FIELDS: ClassVar = ("origin_um", "axes", "points_um", "confidence", "status", "flags")
    """The fields that have one entry per section."""

    origin_um: Floats
    """(section, 3): the origin of each section, in stack coordinates."""
    axes: Floats
    """(section, 2, 3): the orthonormal directions of each section's two coordinates."""
    points_um: Floats
    """(section, border, point, 2) in section coordinates. There are one or two borders, the inner one first."""
    confidence: Floats
    """(section, border, point), from 0 to 1."""
    status: Ints
    """(section, border, point): a `PointStatus`."""
    flags: Ints
    """(section,): a `SectionFlag`."""
    is_closed: bool = True
    """False if the borders are arcs."""
    appearance: Appearance = Appearance.BRIGHT
    diagnostics: tuple[Diagnostic, ...] = ()
    """What the search and the edits reported. `core.measurement.quality_checks` derives further ones."""
    edits: Edits = field(default_factory=Edits)
    is_stale: bool = False
    """Whether the voxel size or the centerline has changed since the search."""
    id: int = 0
    """Its key in the network, and its number in every export. It is 0 until a project stores the segment."""
    name: str = ""
    run_id: int = 0
    """The key in `Project.runs` of the search that found it."""
    pixel_um: float | None = None
    """The size of the px to which `confidence` refers. It is None for the published methods, whose confidence is not
    a probability, and for projects of formats 1 and 2. See `uses_legacy_rules`."""

    @classmethod
    def from_px(
        cls,
        frames: SectionFrames,
        borders: Points,
        confidence: Floats,
        status: Ints,
        pixel_um: float,
        arc_centers: Points | None,
    ) -> Self:
        """Build a segment from a solver's result, whose lengths are in px.

        `borders` is (section, border, point). `confidence` and `status` are (section, border, ray), and each point
        takes the values of the nearest ray. `arc_centers` is None for closed borders, whose origin becomes the
        lumen's centroid, and otherwise holds the (section,) origins.
        """
        is_closed = arc_centers is None
        centers = contours.compute_centroid(borders[:, 0]) if arc_centers is None else arc_centers
        borders_um = (borders - centers[:, None, None]) * pixel_um
        ray_count = confidence.shape[-1]
        last_ray = ray_count if is_closed else ray_count - 1
        ray_positions = np.linspace(0, last_ray, borders.shape[-1], endpoint=not is_closed)
        nearest_rays = ray_positions.round().astype(int) % ray_count
        return cls(
            origin_um=frames.to_stack_coordinates(centers) * pixel_um,
            axes=frames.axes,
            points_um=np.stack([borders_um.real, borders_um.imag], -1).astype(np.float32),
            confidence=confidence[..., nearest_rays].clip(0, 1).astype(np.float32),
            status=status[..., nearest_rays].astype(np.uint8),
            flags=np.zeros(len(frames), np.uint8),
            is_closed=is_closed,
            pixel_um=pixel_um,
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join the sections of `parts`. All other fields are those of the first part."""
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in cls.ARRAY_FIELDS
        }
        return replace(parts[0], **arrays)

    def __len__(self) -> int:
        return len(self.origin_um)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "cache"}

    @cached_property
    def cache(self) -> dict[Hashable, Any]:
        """The results of the functions that `cache_on_segment` decorates. It is not pickled."""
        return {}

    @property
    def label(self) -> str:
        return self.name or f"Vessel {self.id}"

    @property
    def border_count(self) -> int:
        return self.points_um.shape[1]

    @property
    def uses_legacy_rules(self) -> bool:
        """Whether its sections are flagged, counted and extended at the ends as version 0.2.0 did."""
        return self.pixel_um is None

    @property
    def imaged_mask(self) -> Bools:
        """(section, point): false on the missing side of a partly imaged vessel."""
        return (self.status != PointStatus.NOT_IMAGED).all(1)

    @property
    def frames(self) -> SectionFrames:
        return SectionFrames(self.origin_um, self.axes)

    @cached_property
    def max_radius_um(self) -> float:
        """The greatest distance of a border point from its origin, in a sample of at most 64 sections."""
        sample_um = self.points_um[:: len(self) // 64 + 1]
        return float(np.linalg.norm(sample_um, axis=-1).max())

    @cached_property
    def radius_um(self) -> float:
        """The median distance of the outer border from its origin, in a sample of at most 16 sections."""
        sample_um = self.points_um[:: len(self) // 16 + 1, -1]
        return float(np.median(np.linalg.norm(sample_um, axis=-1)))

    @property
    def max_seam_um(self) -> float:
        """The greatest distance between the last and the first origin at which a loop is closed."""
        return max(self.radius_um, _MAX_SEAM_SECTIONS * self.frames.pitch)

    @cached_property
    def is_loop(self) -> bool:
        """Whether the last section continues into the first. A selection of a loop's sections may not."""
        if not self.has_diagnostic(DiagnosticCode.CLOSED_LOOP):
            return False
        seam_um = np.linalg.norm(self.origin_um[-1] - self.origin_um[0])
        length_um = self.frames.pitch * (len(self) - 1)
        return bool(seam_um < min(self.max_seam_um, length_um / 2))

    @property
    def flow_direction(self) -> int:
        """1 if the flow runs from the first section to the last, -1 if it runs the other way, 0 if it is not set."""
        flow = self.edits.flow
        if not flow:
            return 0
        upstream_section = self.find_nearest_section(np.array(flow.first_um))
        downstream_section = self.find_nearest_section(np.array(flow.last_um))
        return int(np.sign(downstream_section - upstream_section))

    def has_flag(self, flag: SectionFlag) -> Bools:
        """Return which sections have any bit of `flag`."""
        return self.flags & flag > 0

    def has_diagnostic(self, code: DiagnosticCode) -> bool:
        return any(diagnostic.code is code for diagnostic in self.diagnostics)

    def get_contours(self, sections: slice | int = slice(None)) -> Points:
        """Return the borders as (section, border, point) complex section coordinates."""
        return self.points_um[sections].astype(float, order="C").view(complex)[..., 0]

    def get_closed_contours(self) -> Points:
        """Return `get_contours`, with each open border closed by an outward bow, so that rays can be drawn on it."""
        borders = self.get_contours()
        if self.is_closed:
            return borders
        first = borders[..., :1]
        last = borders[..., -1:]
        fractions = np.linspace(0, 1, borders.shape[-1] // 2 + 2)[1:-1]
        bow = last + (first - last) * (fractions - 0.3j * np.sin(np.pi * fractions))
        return np.concatenate([borders, bow], -1)

    @cache_on_segment
    def get_surfaces(self) -> Floats:
        """Return the borders as read-only (border, section, point, 3) stack coordinates."""
        surfaces = self.to_stack_coordinates(self.get_contours()).swapaxes(0, 1)
        surfaces.flags.writeable = False
        return surfaces

    def to_stack_coordinates(self, points: Points, sections: slice | int = slice(None)) -> Floats:
        """Convert (section, ...) `points` in `sections`, or any points in one section, to (..., 3) coordinates."""
        frames = SectionFrames(self.origin_um[sections].reshape(-1, 3), self.axes[sections].reshape(-1, 2, 3))
        return frames.to_stack_coordinates(points)

    def find_nearest_section(self, point_um: Floats) -> int:
        """Return the index of the section whose plane is nearest to `point_um`."""
        in_plane, heights = self.frames.project(np.tile(point_um, (len(self), 1)))
        origin_distances = np.hypot(abs(in_plane), heights)
        is_candidate = origin_distances < _NEAREST_ORIGIN_RATIO * origin_distances.min() + 1e-9
        return int(np.where(is_candidate, abs(heights), np.inf).argmin())

    def find_containing_section(self, point_um: Floats) -> int | None:
        """Return the section that `point_um` lies in, or None if it is beyond an end or over two radii off the axis."""
        section = self.find_nearest_section(point_um)
        in_plane, height = self.frames[[section]].project(point_um[None])
        radius_um = float(abs(self.get_contours(section)).max())
        # A single section has no pitch.
        max_height_um = self.frames.pitch or radius_um / 100
        return section if abs(in_plane) < 2 * radius_um and abs(height) <= max_height_um else None

    def find_sections_between(self, first_um: Triple, last_um: Triple) -> slice | None:
        """Return the sections from `first_um` to `last_um`, or None if that interval lies wholly off the segment."""
        ends_um = np.array([first_um, last_um])
        first, last = sorted(map(self.find_nearest_section, ends_um))
        if first == last and all(self.find_containing_section(end_um) is None for end_um in ends_um):
            return None
        return slice(first, last + 1)

    def create_interval(self, sections: slice, name: str = "") -> CenterlineInterval:
        """Return the interval from the first origin of `sections` to the last."""
        origins_um = self.origin_um[sections]
        return CenterlineInterval(as_triple(origins_um[0]), as_triple(origins_um[-1]), name)

    def contains_point(self, point_um: Floats) -> bool:
        """Return whether `point_um` lies within the outer border."""
        section = self.find_containing_section(point_um)
        if section is None:
            return False
        in_plane, _ = self.frames[[section]].project(point_um[None])
        return contours.contains_point(self.get_contours(section)[-1], in_plane[0])

    def overlaps_segment(self, other: VesselSegment) -> bool:
        """Return whether the middle origin of this segment lies within half a lumen radius of an origin of `other`."""
        distances_um = np.linalg.norm(other.origin_um - self.origin_um[len(self) // 2], axis=1)
        lumen_radii_um = np.median(abs(other.get_contours()[:, 0]), axis=1)
        return bool((distances_um < lumen_radii_um / 2).any())

    def select_sections(self, sections: Ints | slice, points: slice = slice(None)) -> Self:
        """Keep only `sections`, and of their borders only `points`."""
        arrays = {name: getattr(self, name)[sections] for name in self.ARRAY_FIELDS}
        for name in ("points_um", "confidence", "status"):
            arrays[name] = arrays[name][:, :, points]
        return replace(self, **arrays)

    def with_diagnostics(self, *diagnostics: Diagnostic) -> Self:
        """Append those of `diagnostics` that the segment does not have yet."""
        added = tuple(diagnostic for diagnostic in diagnostics if diagnostic not in self.diagnostics)
        return replace(self, diagnostics=self.diagnostics + added)

    def shift_points(self, shifts_um: Points) -> Self:
        """Add (section, border, point) `shifts_um` to the borders, and recenter each closed section that changes."""
        changed = np.flatnonzero(shifts_um.any((1, 2)))
        origin_um = self.origin_um.copy()
        points_um = self.points_um.copy()
        if changed.size:
            borders = points_um[changed] @ np.array([1, 1j]) + shifts_um[changed]
            centers = contours.compute_centroid(borders[:, 0]) if self.is_closed else np.zeros(changed.size, complex)
            origin_um[changed] = self.frames[changed].to_stack_coordinates(centers)
            borders = borders - centers[:, None, None]
            points_um[changed] = np.stack([borders.real, borders.imag], -1)
        return replace(self, origin_um=origin_um, points_um=points_um)

    def rescale_coordinates(self, factors_zyx: Floats) -> Self:
        """Return the segment on the same voxels of a stack whose voxel size is multiplied by `factors_zyx`."""
        axes, skew = np.linalg.qr((self.axes * factors_zyx).mT)
        # QR may flip an axis, which would reverse the direction of the borders.
        signs = np.sign(np.diagonal(skew, axis1=1, axis2=2))[..., None]
        return replace(
            self,
            origin_um=self.origin_um * factors_zyx,
            axes=axes.mT * signs,
            points_um=self.points_um @ (skew * signs).mT[:, None],
            edits=self.edits.rescale_coordinates(factors_zyx),
            is_stale=True,
            pixel_um=self.pixel_um and self.pixel_um * float(factors_zyx[1:].min()),
        )
