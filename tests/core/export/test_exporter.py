import csv
import re
from dataclasses import replace

import numpy as np
import openpyxl
import pypdfium2
import pytest
import tifffile

from core.domain.stack import Stack
from core.editing.intervals import with_range
from core.export.exporter import export_project
from core.export.mesh_options import MeshOptions
from core.export.registry import EXPORT_FORMATS
from core.io.stack_file import read_stack
from core.utils.errors import OutputError
from tests.factories import make_project

FORMULA_NAME = '=HYPERLINK("x")'
RANGE_NAMES = [FORMULA_NAME, "<b>$a^$ & 血管 é", "007", "http://localhost/a"]
BLANK_STACK = Stack(np.zeros((1, 21, 40, 40), np.int32), (1, 1, 1), "a")


def build_targets(directory, format_names=EXPORT_FORMATS):
    return {name: directory / f"{name}{EXPORT_FORMATS[name].file_suffix}" for name in format_names}


def read_csv_rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def test_tables_agree_and_keep_names_as_text(bent_project, tmp_path):
    segment = bent_project.get_segment(1)
    for name in RANGE_NAMES:
        segment = with_range(segment, name, slice(10, 30))
    targets = build_targets(tmp_path, ["csv", "summary", "xlsx", "report"])
    export_project(bent_project.with_segment(segment), targets)

    workbook = openpyxl.load_workbook(targets["xlsx"])
    name_cells = [(cell.value, cell.data_type, cell.hyperlink) for cell in workbook["Summary"]["B"][3::2]]
    assert name_cells == [(name, "s", None) for name in RANGE_NAMES]
    for format_name, sheet_name in (("csv", "Sections"), ("summary", "Summary")):
        csv_rows = read_csv_rows(targets[format_name])
        header, *sheet_rows = workbook[sheet_name].values
        assert tuple(csv_rows[0]) == header
        assert len(csv_rows) == len(sheet_rows)
        column = next(name for name in header if name.endswith("inner_diameter_um"))
        assert [float(row[column]) for row in csv_rows] == [row[header.index(column)] for row in sheet_rows]
    csv_names = [row["range"] for row in read_csv_rows(targets["summary"])[2::2]]
    assert csv_names == [f"'{FORMULA_NAME}", *RANGE_NAMES[1:]]

    page_texts = [page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(targets["report"])]
    report_text = re.sub(r"\s", "", "".join(page_texts))
    for expected_text in (FORMULA_NAME, "007", "<b>$a^$ &", "Essa", "leaflets", "60 of 60", "Smoothness"):
        assert expected_text.replace(" ", "") in report_text


def test_wall_maps_are_calibrated(bent_project, tmp_path):
    export_project(bent_project, {"maps": tmp_path})
    semi_axes_um = 12 * 1.3 ** np.array([0.5, -0.5])
    with tifffile.TiffFile(tmp_path / "radius.tif") as file:
        assert file.pages.first.resolution == pytest.approx((1, 1 / 2), rel=2e-3)
        assert (file.imagej_metadata["unit"], file.imagej_metadata["yunit"]) == ("um", "deg")
        # The rows 0, 45 and 135 are at 0°, 90° and 270°.
        radii_um = file.asarray()[[0, 45]].T
    assert radii_um == pytest.approx(np.tile(semi_axes_um, (60, 1)), rel=2e-3)
    assert tifffile.imread(tmp_path / "thickness.tif") == pytest.approx(4, rel=0.01)
    z_um = tifffile.imread(tmp_path / "channel-2.tif")
    assert z_um[45] - z_um[135] == pytest.approx(2 * (semi_axes_um[1] + 2), abs=0.1)


def test_straightened_stack_is_calibrated_and_centered(bent_project, bent_tube, tmp_path):
    export_project(bent_project, {"straightened": tmp_path / "s.tif"})
    straightened = read_stack(tmp_path / "s.tif")
    assert straightened.voxel_size_um == pytest.approx((1, 1, 1), rel=2e-3)
    is_wall = straightened.image[0] > 520
    assert is_wall.sum((1, 2)) == pytest.approx(bent_tube.compute_true_measurements()["wall_area_um2"], rel=0.06)
    assert np.argwhere(is_wall).mean(0) == pytest.approx((np.array(is_wall.shape) - 1) / 2, abs=0.15)


def test_export_replaces_only_tiff_of_same_format(bent_project, tmp_path):
    for _ in range(2):
        export_project(bent_project, {"maps": tmp_path})
    with pytest.raises(OutputError, match="earlier export"):
        export_project(bent_project, {"straightened": tmp_path / "radius.tif"})


def test_export_rejects_one_path_for_two_formats(bent_project, tmp_path):
    with pytest.raises(OutputError, match="two exports"):
        export_project(bent_project, {"csv": tmp_path / "a.csv", "summary": tmp_path / "a.csv"})


def test_export_rejects_invalid_name_before_meshing(bent_project, tmp_path):
    stages = []
    targets = {"stl": tmp_path, "csv": tmp_path / "a.txt"}
    with pytest.raises(OutputError, match="must end in"):
        export_project(bent_project, targets, progress=lambda _, stage: stages.append(stage))
    assert stages == []


@pytest.mark.parametrize("case", ["one section", "one border", "open", "two vessels"])
def test_every_format_supports_every_kind_of_segment(tube, tmp_path, case):
    segment = tube(8, 11)
    inner_arrays = {name: getattr(segment, name)[:, :1] for name in ("points_um", "confidence", "status")}
    segments_by_case = {
        "one section": [segment.select_sections(slice(3, 4))],
        "one border": [replace(segment, **inner_arrays)],
        "open": [replace(segment.select_sections(slice(None), slice(100)), is_closed=False)],
        "two vessels": [segment, segment.select_sections(slice(2))],
    }
    project = make_project(BLANK_STACK, *segments_by_case[case])
    targets = build_targets(tmp_path)
    sentences = export_project(project, targets, MeshOptions(extension_diameters=1, include_centerline=True))

    missing_names = {name for name, path in targets.items() if not path.exists()}
    assert missing_names == ({"stl", "vtp"} if case == "one section" else set())
    has_two_vessels = case == "two vessels"
    assert sum("left out" in sentence for sentence in sentences) == (0 if has_two_vessels else 1)
    assert (tmp_path / "stl" / "wall-2.stl").exists() == has_two_vessels


def test_only_segment_with_id_2_exports_as_vessel_2(tube, tmp_path):
    project = make_project(BLANK_STACK, tube(4, 6), tube(8, 11)).without_segment(1)
    targets = build_targets(tmp_path)
    sentences = export_project(project, targets, MeshOptions(include_centerline=True))

    for format_name in ("csv", "summary"):
        assert {row["vessel"] for row in read_csv_rows(targets[format_name])} == {"2"}
    for format_name in ("stl", "vtp"):
        stems = {path.stem for path in targets[format_name].iterdir()}
        assert stems == {"inner-2", "outer-2", "lumen-2", "wall-2", "centreline-2", "meshes"}
    assert re.findall(r"^Vessel \d+$", (targets["stl"] / "meshes.txt").read_text(), re.MULTILINE) == ["Vessel 2"]
    assert {path.name[:9] for path in targets["maps"].iterdir()} == {"vessel-2-"}
    [straightened_path] = tmp_path.glob("straightened*")
    assert straightened_path.name == "straightened.straightened-2.tif"
    assert f"Wrote the straightened stack to {straightened_path}" in sentences
