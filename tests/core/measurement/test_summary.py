from dataclasses import replace

import numpy as np
import pytest

from core.domain.enums import PointStatus, SectionFlag
from core.editing.intervals import find_sections_by_distance, replace_sinus, with_flow, with_range, with_sinuses
from core.editing.sections import set_section_flag, set_sections_accepted, set_sections_excluded
from core.measurement.end_extension import HALF_SECTION_EXTENSION
from core.measurement.sinuses import find_sinuses
from core.measurement.summary import summarize_segment
from core.utils.errors import InputError

SECTION_COUNT = 300
SECTION_INDICES = np.arange(SECTION_COUNT)


@pytest.fixture
def make_scaled_tube(tube):
    """Return a factory of tubes with radii of 10 and 13 µm, multiplied by the (section,) `scales`."""

    def make_segment(scales):
        segment = tube(10, 13, section_count=SECTION_COUNT)
        return replace(segment, points_um=segment.points_um * scales[:, None, None, None])

    return make_segment


def make_gaussian_profile(center, width):
    return np.exp(-(((SECTION_INDICES - center) / width) ** 2))


def get_summary_rows(segment):
    """Return the summary's rows by (range, part)."""
    return {(row["range"], row["part"]): row for row in summarize_segment(segment, HALF_SECTION_EXTENSION)}


@pytest.mark.parametrize("seed", range(12))
def test_find_sinuses_detects_dilations_and_ignores_taper(make_scaled_tube, seed):
    rng = np.random.default_rng(seed)
    centers = rng.uniform([60, 200], [100, 240])
    widths = rng.uniform(8, 16, 2)
    amplitudes = rng.uniform(0.25, 0.6, 2)
    taper = rng.uniform(0.7, 1.4) ** (SECTION_INDICES / SECTION_COUNT)
    noisy_taper = taper * (1 + rng.normal(0, 0.005, SECTION_COUNT))
    assert find_sinuses(make_scaled_tube(noisy_taper)) == []

    dilations = amplitudes @ make_gaussian_profile(centers[:, None], widths[:, None])
    sinuses = find_sinuses(make_scaled_tube(noisy_taper * (1 + dilations)))
    assert [(sinus.start + sinus.stop) / 2 for sinus in sinuses] == pytest.approx(centers, abs=3)
    assert [sinus.stop - sinus.start for sinus in sinuses] == pytest.approx(2.75 * widths, rel=0.2)


def test_summarize_segment_splits_totals_into_tube_and_sinus(make_scaled_tube):
    scales = 1 + 0.5 * make_gaussian_profile(150, 15)
    rows = get_summary_rows(make_scaled_tube(scales))
    total_row = rows["whole vessel", "all"]
    tube_row = rows["whole vessel", "tube"]
    sinus_row = rows["whole vessel", "sinus 1"]
    assert sinus_row["sinus_to_tube_ratio"] == pytest.approx(1.5, rel=1e-3)
    assert tube_row["median_inner_diameter_um"] == pytest.approx(20, rel=1e-3)
    for column in ("sections", "length_um", "lumen_volume_um3", "wall_volume_um3", "outer_surface_um2"):
        assert tube_row[column] + sinus_row[column] == pytest.approx(total_row[column])
    assert total_row["lumen_volume_um3"] == pytest.approx((np.pi * 100 * scales**2).sum(), rel=1e-3)


def test_summarize_segment_omits_excluded_and_mostly_inferred_sections(make_scaled_tube):
    excluded_sections = slice(60, 80)
    inferred_sections = slice(180, 200)
    scales = np.ones(SECTION_COUNT)
    scales[excluded_sections] = 2
    scales[inferred_sections] = 2
    segment = set_sections_excluded(make_scaled_tube(scales), excluded_sections, is_excluded=True)
    # Of 180 lines, 91 are a majority and 89 are not.
    segment.status[inferred_sections, :, :91] = PointStatus.INFERRED
    segment.status[:50, :, :89] = PointStatus.INFERRED

    rows = get_summary_rows(segment)

    assert list(rows) == [("whole vessel", "all"), ("whole vessel", "tube")]
    total_row = rows["whole vessel", "all"]
    assert (total_row["sections"], total_row["sections_counted"]) == (300, 260)
    assert total_row["mean_inner_diameter_um"] == pytest.approx(20, rel=1e-3)


def test_intervals_keep_their_positions_when_sections_change(make_scaled_tube):
    segment = make_scaled_tube(1 + 0.5 * make_gaussian_profile(150, 15))
    segment = with_range(segment, "up", slice(40, 140))
    segment = with_flow(segment, -1)
    segment = replace_sinus(segment, slice(120, 171), *find_sinuses(segment))

    reversed_segment = segment.select_sections(slice(250, 9, -2))
    assert find_sinuses(reversed_segment) == [slice(40, 66)]
    assert reversed_segment.flow_direction == 1
    assert get_summary_rows(reversed_segment)["up", "all"]["length_um"] == pytest.approx(100, abs=2.1)
    assert get_summary_rows(segment)["up", "sinus 1"]["length_um"] == pytest.approx(20)
    assert ("up", "all") not in get_summary_rows(segment.select_sections(slice(200, None)))

    rescaled_segment = segment.rescale_coordinates(np.array([2, 1, 1]))
    assert get_summary_rows(rescaled_segment)["up", "all"]["length_um"] == pytest.approx(200)
    assert find_sinuses(replace_sinus(segment, None, slice(150, 151))) == []
    with pytest.raises(InputError, match="no part"):
        find_sections_by_distance(segment, 400, 500)


def test_excluded_sinus_does_not_change_ratio_of_other(make_scaled_tube):
    segment = make_scaled_tube(1 + 0.5 * make_gaussian_profile(80, 10) + 0.3 * make_gaussian_profile(220, 10))
    sinuses = find_sinuses(segment)
    rows = get_summary_rows(set_sections_excluded(with_sinuses(segment, sinuses), sinuses[0], is_excluded=True))
    assert np.isnan(rows["whole vessel", "sinus 1"]["sinus_to_tube_ratio"])
    assert rows["whole vessel", "sinus 2"]["sinus_to_tube_ratio"] == pytest.approx(1.3, abs=0.01)


def test_doubtful_dilation_is_no_sinus_until_it_is_accepted(make_scaled_tube):
    segment = make_scaled_tube(1 + 2 * make_gaussian_profile(150, 15))
    doubtful_sections = slice(130, 170)
    segment.confidence[doubtful_sections] = 0.2
    rows = get_summary_rows(segment)
    assert list(rows) == [("whole vessel", "all"), ("whole vessel", "tube")]
    total_row = rows["whole vessel", "all"]
    assert (total_row["sections_counted"], total_row["sections_doubtful"]) == (260, 40)
    assert total_row["mean_inner_diameter_um"] < 20.5

    accepted, _ = set_sections_accepted(segment, (), doubtful_sections, is_accepted=True)
    for counted in (accepted, replace(segment, pixel_um=None)):
        rows = get_summary_rows(counted)
        assert rows["whole vessel", "all"]["sections_counted"] == 300
        assert rows["whole vessel", "sinus 1"]["sinus_to_tube_ratio"] == pytest.approx(3, rel=0.01)


@pytest.mark.parametrize("junction", [slice(145, 155), slice(135, 165)])
def test_junction_and_its_flanks_are_no_sinus(make_scaled_tube, junction):
    segment = make_scaled_tube(1 + make_gaussian_profile(150, 15))
    assert find_sinuses(set_section_flag(segment, SectionFlag.BRANCH, junction, is_set=True)) == []


def test_sinus_ends_at_side_branch(make_scaled_tube):
    segment = make_scaled_tube(1 + make_gaussian_profile(150, 15))
    [sinus] = find_sinuses(set_section_flag(segment, SectionFlag.BRANCH, slice(162, 165), is_set=True))
    assert sinus == slice(find_sinuses(segment)[0].start, 162)
