"""What a search, an edit, a quality check or the mesher has to report. `core.export.messages` words it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, IntEnum


class Severity(IntEnum):
    INFO = 0
    """The result is as intended."""
    WARNING = 1
    """The result needs a check, or is partly assumed."""
    ERROR = 2
    """A part of the result is missing or was not applied."""


class DiagnosticCode(Enum):
    """Each member's value is its key in project files. Its docstring lists the keys of `Diagnostic.values`."""

    severity: Severity

    def __new__(cls, key: str, severity: Severity = Severity.WARNING) -> DiagnosticCode:
        member = object.__new__(cls)
        member._value_ = key
        member.severity = severity
        return member

    # Reported by a search or an edit, and stored with the segment.
    OTHER_VESSEL = "other_vessel", Severity.INFO
    """`z`, `y` and `x`: a seed voxel in the other vessel."""
    CLOSED_LOOP = "closed_loop", Severity.INFO
    """The last section is adjacent to the first, so the segment has no ends."""
    SEGMENT_END = "segment_end", Severity.INFO
    """`end`: "start" or "end", and `reason`: the value of an `EndReason`."""
    PIPETTE_TRIMMED = "pipette_trimmed", Severity.INFO
    """`length_um`, and `end`: "start" or "end"."""
    PARTLY_IMAGED_OPEN = "partly_imaged_open"
    """`imaged_fraction`, of the circumference."""
    PARTLY_IMAGED_COMPLETED = "partly_imaged_completed"
    """`imaged_fraction`, of the circumference."""
    HOT_PIXELS_CORRECTED = "hot_pixels_corrected", Severity.INFO
    """`count`, of the pixels of a plane."""
    SPIKES_CORRECTED = "spikes_corrected", Severity.INFO
    """`count`, of the voxels of the stack."""
    SCAN_OFFSET_CORRECTED = "scan_offset_corrected", Severity.INFO
    """`offset_px`, of the lines with an odd index against the others, along `axis`: "x" or "y"."""
    OUTER_BORDER_HIDDEN = "outer_border_hidden", Severity.INFO
    """The segment has one border, because the tissue around the dark lumen is as bright as its wall."""
    WALL_NOT_VISIBLE = "wall_not_visible", Severity.INFO
    """The segment has one border, because only its lumen is dyed."""
    WALL_TOO_THIN = "wall_too_thin", Severity.INFO
    """The segment has one border, in the middle of a lining."""
    WALL_SATURATED = "wall_saturated"
    """`fraction`, of the wall."""
    SERIES_DISCONTINUITY = "series_discontinuity"
    CONSTRAINT_OFF_SEGMENT = "constraint_off_segment", Severity.ERROR
    CONSTRAINT_OUTSIDE_THICKNESS_RANGE = "constraint_outside_thickness_range"
    NOTE = "note", Severity.INFO
    """`text`: a note in a project of format 1 or 2 that corresponds to no other code."""

    # Derived from the segment by `core.measurement.quality_checks`.
    THICKNESS_FROM_SIDES = "thickness_from_sides", Severity.INFO
    """`fraction`, of the wall."""
    LOW_CONFIDENCE = "low_confidence"
    NOTHING_COUNTED = "nothing_counted", Severity.ERROR
    """Every section that could be counted is doubtful, so the summary has no statistics."""
    EXCLUDED = "excluded", Severity.INFO
    MOSTLY_INFERRED = "mostly_inferred"
    SIDE_BRANCH = "side_branch", Severity.INFO
    THICKNESS_UNRESOLVED = "thickness_unresolved"
    FLATTENED_LUMEN = "flattened_lumen"
    """`height_to_width`."""
    STRETCHED_LUMEN = "stretched_lumen"
    """`height_to_width`."""

    # Reported by the mesher. Without an interval, the fault lies in a flow extension.
    MESH_FOLD_SMOOTHED = "mesh_fold_smoothed"
    MESH_SELF_INTERSECTION = "mesh_self_intersection", Severity.ERROR


@dataclass(frozen=True)
class Diagnostic:
    code: DiagnosticCode
    values: Mapping[str, float | str] = field(default_factory=dict)
    interval: range | None = None
    """The indices of the sections concerned. A diagnostic that is stored with a segment concerns all of it."""

    @property
    def severity(self) -> Severity:
        return self.code.severity
