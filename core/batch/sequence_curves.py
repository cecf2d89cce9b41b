"""The diameters along each time or pressure series, as data to plot."""

from collections.abc import Iterator, Sequence
from math import isnan, nan
from typing import NamedTuple

from core.batch.table_rows import select_primary_rows
from core.utils.tables import Cell, Row


class SequenceCurve(NamedTuple):
    """Each list has a value per step."""

    sequence_name: str
    x_label: str
    x_values: list[float]
    inner_diameters_um: list[float]
    outer_diameters_um: list[float]

    @property
    def title(self) -> str:
        return f"{self.sequence_name}: {self.x_label}"


def iter_sequence_curves(range_rows: Sequence[Row], metadata_columns: Sequence[str]) -> Iterator[SequenceCurve]:
    """Yield the curves of each sequence in `range_rows`, which are `AggregatedResults.rows`.

    The first is against the time, or against the step if a time is unknown. A further one is against each of
    `metadata_columns` that is numeric and varies along the sequence.
    """
    rows_by_sequence: dict[str, list[Row]] = {}
    for row in select_primary_rows(range_rows):
        if "series" in row:
            rows_by_sequence.setdefault(str(row["series"]), []).append(row)
    for sequence_name, rows in rows_by_sequence.items():
        rows.sort(key=lambda row: row["step"])
        for x_label, x_column in _select_x_columns(rows, metadata_columns).items():
            yield SequenceCurve(
                sequence_name,
                x_label,
                x_values=_get_values(rows, x_column),
                inner_diameters_um=_get_values(rows, "mean_inner_diameter_um"),
                outer_diameters_um=_get_values(rows, "mean_outer_diameter_um"),
            )


def _select_x_columns(rows: Sequence[Row], metadata_columns: Sequence[str]) -> dict[str, str]:
    """Return the columns to plot against, by axis label."""
    has_times = not any(map(isnan, _get_values(rows, "time_s")))
    columns_by_label = {"Time (s)": "time_s"} if has_times else {"Step": "step"}
    for column in metadata_columns:
        values = _get_values(rows, column)
        if not any(map(isnan, values)) and len(set(values)) > 1:
            columns_by_label.setdefault(column, column)
    return columns_by_label


def _get_values(rows: Sequence[Row], column: str) -> list[float]:
    """Return the cells of `column`, with NaN for one that is missing or is not a number."""
    return [_convert_to_float(row.get(column, nan)) for row in rows]


def _convert_to_float(cell: Cell) -> float:
    try:
        return float(cell)
    except ValueError:
        return nan
