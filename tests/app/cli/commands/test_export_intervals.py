"""The flags of `export` that set ranges, sinuses and the inlet."""

import csv

import pytest

from core.io.project_file import save_project


@pytest.fixture(autouse=True)
def project_file(project, tmp_path):
    save_project(project, tmp_path / "v.h5")


def test_export_applies_range_sinus_and_inlet(run_expecting_success, tmp_path):
    interval_flags = ("--range", "up", 0, 10, "--sinus", 20, 30, "--inlet", "first")
    run_expecting_success("export", "v.h5", "--summary", "s.csv", "--stl", "m", "--maps", "m", *interval_flags)
    rows = csv.DictReader((tmp_path / "s.csv").read_text().splitlines())
    lengths_um = {(row["range"], row["part"]): float(row["length_um"]) for row in rows}
    assert lengths_um["up", "all"] == pytest.approx(10.5, abs=0.8)
    assert lengths_um["whole vessel", "sinus 1"] == pytest.approx(10.5, abs=0.8)
    assert "Centre of inlet" in (tmp_path / "m" / "meshes.txt").read_text()


@pytest.mark.parametrize(
    ("flags", "expected_text"),
    [
        (["--summary", "s.csv", "--range", "a", 900, 990], "no part"),
        (["--summary", "s.csv", "--range", "a", "b", 9], "two distances"),
        (["--csv", "s.csv", "--ascii"], "for meshes"),
    ],
)
def test_export_rejects_invalid_range_or_unused_mesh_option(run_expecting_error, flags, expected_text):
    assert expected_text in run_expecting_error("export", "v.h5", *flags)
