from pathlib import Path

import pytest

from core.batch.metadata_table import MetadataTable, ProjectOrigin


def test_match_projects_ignores_key_that_fits_two_files():
    origins = {
        "a": ProjectOrigin(Path("/m1/a.tif"), ""),
        "m2-a": ProjectOrigin(Path("/m2/a.tif"), ""),
        "b-t1": ProjectOrigin(Path("/b.ome.tif"), "b"),
        "b-t2": ProjectOrigin(Path("/b.ome.tif"), "b"),
    }
    table = MetadataTable(rows={key: {} for key in ("A", "a.tif", "m2\\a.tif", "b.ome.tif", "b-t2.h5")})
    assert table.match_projects(origins) == {
        "a": ["A"],
        "m2-a": ["m2\\a.tif"],
        "b-t1": ["b.ome.tif"],
        "b-t2": ["b-t2.h5", "b.ome.tif"],
    }


def test_describe_conflicts_omits_overrides_and_equal_numbers():
    origins = {
        "a": ProjectOrigin(Path("/a.tif"), ""),
        "b-t1": ProjectOrigin(Path("/b.tif"), "b"),
        "b-t2": ProjectOrigin(Path("/b.tif"), "b"),
    }
    rows = {
        "a.tif": {"group": "control", "pressure": "5"},
        "a": {"group": "treated", "pressure": "5.0"},
        "b.tif": {"animal": "m1", "pressure": "1"},
        "b": {"animal": "m2"},
        "b-t2": {"pressure": "2"},
    }
    table = MetadataTable(rows=rows)
    assert table.describe_conflicts(table.match_projects(origins)) == [
        "The rows a and a.tif conflict in group: treated takes precedence over control.",
        "The rows b and b.tif conflict in animal: m2 takes precedence over m1.",
    ]


@pytest.mark.parametrize(
    ("texts", "expected_cells"),
    [
        (["5", "5.0", ".5", "0.50", "1e-3", "1E-03", "+2", "\N{MINUS SIGN}2"], [5, 5, 0.5, 0.5, 0.001, 0.001, 2, -2]),
        (["007", "12E3", "20260304", "1e999", "nan", "."], None),
        (["1.1", "1.2", "1.10"], None),
    ],
)
def test_get_typed_cells_converts_numbers_but_not_identifiers(texts, expected_cells):
    table = MetadataTable(("value",), {text: {"value": text} for text in texts})
    assert [table.get_typed_cells([text])["value"] for text in texts] == (expected_cells or texts)
