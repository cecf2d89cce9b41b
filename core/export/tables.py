"""A project's measurements as tables. The column `vessel` holds the segment's id."""

from core.domain.project import Project
from core.export.provenance import get_segment_provenance
from core.measurement.end_extension import get_solid_extension
from core.measurement.sections import get_included_mask
from core.measurement.shape import measure_shape
from core.measurement.specimen_coordinates import measure_specimen_sections
from core.measurement.summary import get_part_names, summarize_segment
from core.utils.tables import Cell, Row, Table

_LAST_COLUMN_SUFFIXES = ("sections_doubtful", "fitted_inner_diameter_um")
"""The order of the columns is public, so those that are newer than version 0.2.0 go last."""


def build_sections_table(project: Project) -> Table:
    """Return a row per section of each segment. `project` has at least one segment."""
    rows: list[tuple[Cell, ...]] = []
    for segment in project.segments:
        columns = {name: values.tolist() for name, values in measure_specimen_sections(segment, project.stack).items()}
        constants = {"vessel": segment.id, **get_segment_provenance(project, segment)}
        columns |= {name: [value] * len(segment) for name, value in constants.items()}
        columns |= {name: values.tolist() for name, values in measure_shape(segment).items()}
        columns["part"] = get_part_names(segment).tolist()
        columns["counted"] = get_included_mask(segment).astype(int).tolist()
        columns = order_columns(columns)
        rows += zip(*columns.values(), strict=True)
    return Table(list(columns), rows)


def build_summary_rows(project: Project) -> list[Row]:
    """Return a row per part of each range of each segment."""
    return [
        order_columns({"vessel": segment.id, **row, **get_segment_provenance(project, segment)})
        for segment in project.segments
        for row in summarize_segment(segment, get_solid_extension(segment, project.stack))
    ]


def order_columns[T](columns: dict[str, T]) -> dict[str, T]:
    """Return `columns` with those that version 0.2.0 did not have at the end."""
    return dict(sorted(columns.items(), key=lambda item: item[0].endswith(_LAST_COLUMN_SUFFIXES)))
