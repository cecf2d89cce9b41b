from math import nan

from core.batch.table_rows import iter_range_rows


def test_iter_range_rows_ignores_sinus_without_ratio():
    common_cells = {"vessel": 1, "range": "whole vessel", "warnings": ""}
    ratios = {"all": nan, "sinus 1": nan, "sinus 2": 1.4}
    [row] = iter_range_rows([common_cells | {"part": part, "sinus_to_tube_ratio": ratios[part]} for part in ratios])
    assert row["sinus_to_tube_ratio"] == 1.4
