from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import erf

from core.domain.enums import PointStatus
from core.domain.methods import METHODS
from core.domain.project import Project
from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.export.description import format_methods_text
from core.export.messages import format_summary, format_warnings
from core.export.tables import build_sections_table, build_summary_rows
from core.io.project_file import load_project, save_project
from core.measurement.sections import get_included_mask, get_low_confidence_mask, measure_sections
from tests.factories import make_project

RELEASED_PROJECT = Path(__file__).parents[1] / "io" / "released" / "two-vessels-2.h5"
FOLD = slice(20)
ALL_POINTS = slice(None)


def with_error(segment, sigma_px, points=ALL_POINTS, sections=ALL_POINTS):
    confidence = segment.confidence.copy()
    confidence[sections, 0, points] = erf(1.5 / (np.sqrt(2) * sigma_px))
    return replace(segment, confidence=confidence)


@pytest.mark.parametrize(
    ("radii_px", "sigma_px", "points", "expected"),
    [
        ((38, 52), 2, FOLD, False),
        ((38, 52), 2, ALL_POINTS, False),
        ((38, 52), 8, FOLD, False),
        ((38, 52), 8, ALL_POINTS, True),
        ((38, 52), 15, FOLD, True),
        ((44, 46), 3, FOLD, True),
        ((3, 5), 2, FOLD, True),
        ((3, 5), 1, ALL_POINTS, False),
    ],
)
@pytest.mark.parametrize("scale", [0.01, 1, 300])
def test_doubtful_flag_depends_on_error_relative_to_size(tube, radii_px, sigma_px, points, expected, scale):
    segment = with_error(tube(*radii_px, section_count=3), sigma_px, points).rescale_coordinates(np.full(3, scale))
    table = measure_sections(segment)
    assert table["flags"].tolist() == ["doubtful" if expected else ""] * 3
    assert get_included_mask(segment).tolist() == [not expected] * 3
    assert table["confidence"] == pytest.approx(erf(1.5 / (np.sqrt(2) * sigma_px)))


def test_section_that_runs_off_gains_no_tolerance(tube):
    segment = with_error(tube(8, 12), 4, FOLD, sections=slice(5))
    segment.points_um[:5] *= 4
    assert get_low_confidence_mask(segment).tolist() == [True] * 5 + [False] * 16


@pytest.mark.parametrize(("point_count", "expected"), [(30, False), (60, True)])
def test_only_long_inferred_arc_is_doubtful(tube, point_count, expected):
    gap = np.arange(point_count) - 10
    segment = with_error(tube(20, 25), 30, gap)
    segment.status[..., gap] = PointStatus.INFERRED
    assert get_low_confidence_mask(segment).tolist() == [expected] * 21


def test_summary_of_only_doubtful_sections_is_empty_with_reason(tube, stack, tmp_path):
    save_project(make_project(stack, with_error(tube(3, 5), 2)), tmp_path / "project.h5")
    project = load_project(tmp_path / "project.h5")
    row = build_summary_rows(project)[0]
    assert (row["sections_counted"], row["sections_doubtful"]) == (0, 21)
    assert np.isnan(row["mean_inner_diameter_um"])
    assert list(row).index("sections_doubtful") > list(row).index("channels")
    assert "leave out 21 doubtful sections" in format_summary(project.segments[0])
    assert "means and medians are empty" in format_warnings(project.segments[0])[0]
    assert "21 because their likely error was too large, and 0 because" in format_methods_text(project)[0]


@pytest.mark.parametrize("method", METHODS)
def test_published_methods_flag_by_confidence_and_count_every_section(tube, stack, method):
    segment = with_error(with_error(tube(38, 52), 2), 30, sections=slice(5))
    [stored] = Project(stack).with_search_result(1, segment, RunConfig(Settings(method=method))).segments
    counts = (get_low_confidence_mask(stored).sum(), get_included_mask(stored).sum())
    assert counts == ((5, 16) if method == "tuned" else (21, 21))


def test_migrated_project_counts_doubtful_sections_after_saving_again(tmp_path):
    project = load_project(RELEASED_PROJECT)
    save_project(project, tmp_path / "format-3.h5")
    header, rows = build_sections_table(load_project(tmp_path / "format-3.h5"))
    assert [row[header.index("counted")] for row in rows if row[header.index("flags")] == "doubtful"] == [1] * 10
