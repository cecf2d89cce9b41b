from math import nan

from core.batch.sequence_curves import SequenceCurve, iter_sequence_curves
from core.measurement.summary import WHOLE_RANGE


def make_row(step, segment_id, inner_diameter_um, range_name=WHOLE_RANGE):
    return {
        "stack": f"a-t{step}",
        "series": "a",
        "step": step,
        "time_s": nan,
        "vessel": segment_id,
        "range": range_name,
        "mean_inner_diameter_um": inner_diameter_um,
        "mean_outer_diameter_um": inner_diameter_um + 5,
    }


def test_iter_sequence_curves_uses_lowest_segment_id_of_each_project():
    rows = [make_row(1, 1, 20), make_row(1, 2, 70), make_row(2, 3, 80, "valve"), make_row(2, 3, 30), make_row(2, 5, 90)]
    assert list(iter_sequence_curves(rows, [])) == [SequenceCurve("a", "Step", [1, 2], [20, 30], [25, 35])]
