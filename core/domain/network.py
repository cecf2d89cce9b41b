"""The vessels of a project, as a set of segments with ids."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

from core.domain.segment import VesselSegment


@dataclass(frozen=True, eq=False)
class VesselNetwork:
    """A lone vessel is one segment."""

    segments: Mapping[int, VesselSegment] = field(default_factory=dict)
    """By `VesselSegment.id`, in ascending order."""

    @classmethod
    def from_segments(cls, segments: Iterable[VesselSegment]) -> Self:
        """Of segments with the same id, the last one is kept."""
        segments_by_id = {segment.id: segment for segment in segments}
        return cls(dict(sorted(segments_by_id.items())))

    @property
    def next_segment_id(self) -> int:
        """An id that no segment has. Ids start at 1."""
        return max(self.segments, default=0) + 1

    def with_segment(self, segment: VesselSegment) -> Self:
        """Add `segment`, or replace the one that has its id."""
        return self.from_segments([*self.segments.values(), segment])

    def without_segment(self, segment_id: int) -> Self:
        segments = dict(self.segments)
        del segments[segment_id]
        return type(self)(segments)
