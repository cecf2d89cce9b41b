import errno
import os
import re
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import openpyxl
import pypdfium2
import pytest
import tifffile
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLPolyDataWriter

from core.domain.stack import StackSource
from core.export.exporter import export_project
from core.export.mesh_options import MeshOptions
from core.export.registry import EXPORT_FORMATS
from core.io.table_file import write_xlsx
from core.io.tiff_file import write_tiff
from core.utils.errors import OutputError
from core.utils.tables import Table
from tests.factories import make_project

OPTIONS = MeshOptions(edge_um=4, include_centerline=True)


def build_targets(directory, format_names=EXPORT_FORMATS):
    return {name: directory / f"{name}{EXPORT_FORMATS[name].file_suffix}" for name in format_names}


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def list_names(directory):
    return {path.name for path in directory.iterdir()}


def assert_export_is_refused(project, directory, format_name, file_name):
    files_before = read_files(directory)
    with pytest.raises(OutputError, match=f"{re.escape(file_name)} exists and is not an earlier export.*`overwrite`"):
        export_project(project, build_targets(directory, [format_name]), OPTIONS)
    assert read_files(directory) == files_before


@pytest.fixture(scope="module")
def one_tube_project(two_tube_project):
    return two_tube_project.without_segment(2)


@pytest.fixture(scope="module")
def template_directory(one_tube_project, tmp_path_factory):
    directory = tmp_path_factory.mktemp("exports")
    export_project(one_tube_project, build_targets(directory), OPTIONS)
    return directory


@pytest.fixture
def export_directory(template_directory, tmp_path):
    """A directory with an export of `one_tube_project` in every format."""
    return shutil.copytree(template_directory, tmp_path / "exports")


def test_export_replaces_earlier_export_of_every_format(one_tube_project, export_directory):
    paths = set(read_files(export_directory))
    export_project(one_tube_project, build_targets(export_directory), replace(OPTIONS, unit="mm"))
    assert set(read_files(export_directory)) == paths


def test_export_replaces_user_files_only_with_overwrite(one_tube_project, export_directory):
    for path, content in read_files(export_directory).items():
        path.write_text("section,weight\n1,20\n")
        format_name = path.relative_to(export_directory).parts[0].split(".")[0]
        assert_export_is_refused(one_tube_project, export_directory, format_name, path.name)
        path.write_bytes(content)

    for path in read_files(export_directory):
        path.write_bytes(b"")
    targets = build_targets(export_directory, ["stl", "labels", "csv", "xlsx"])
    export_project(one_tube_project, targets, OPTIONS, overwrite=True)
    assert all(path.stat().st_size for path in (*targets.values(), *targets["stl"].iterdir()))


def add_csv_column(path):
    path.write_text("".join(f"{line},mouse\n" for line in path.read_text().splitlines()))


def add_csv_cell(path):
    path.write_text(path.read_text().rstrip() + ",check this")


def add_csv_total(path):
    text = path.read_text()
    path.write_text(text + "mean" + "," * text.splitlines()[0].count(","))


def merge_csv(path):
    lines = path.read_text().splitlines()
    path.write_text("\n".join(lines + lines[1:]))


def add_sheet(path):
    workbook = openpyxl.load_workbook(path)
    workbook.create_sheet("Statistics")
    workbook.save(path)


def add_sheet_cell(path):
    workbook = openpyxl.load_workbook(path)
    workbook["Sections"]["B20"] = "=AVERAGE(B2:B5)"
    workbook.save(path)


def add_column_with_xlsxwriter(path):
    sheets = {}
    for sheet in openpyxl.load_workbook(path):
        header, *rows = sheet.values
        sheets[sheet.title] = Table(header, [[cell or "" for cell in row] for row in rows])
    sheets["Sections"] = Table([*sheets["Sections"].header, "mouse"], sheets["Sections"].rows)
    write_xlsx(path, sheets)


def add_pdf_page(path):
    document = pypdfium2.PdfDocument(path.read_bytes())
    document.new_page(100, 100)
    document.save(path)


def add_archive_member(path):
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("notes.txt", "mouse 1")


def save_with_vtk(path):
    reader = vtkXMLPolyDataReader(file_name=str(path))
    reader.Update()
    vtkXMLPolyDataWriter(file_name=str(path), input_data=reader.GetOutput()).Write()


@pytest.mark.parametrize(
    ("format_name", "file_name", "edit"),
    [
        ("csv", "csv.csv", add_csv_column),
        ("csv", "csv.csv", add_csv_cell),
        ("csv", "csv.csv", add_csv_total),
        ("csv", "csv.csv", merge_csv),
        ("summary", "summary.summary.csv", add_csv_column),
        ("summary", "summary.summary.csv", merge_csv),
        ("xlsx", "xlsx.xlsx", add_sheet),
        ("xlsx", "xlsx.xlsx", add_sheet_cell),
        ("xlsx", "xlsx.xlsx", add_column_with_xlsxwriter),
        ("report", "report.pdf", add_pdf_page),
        ("rois", "rois.rois.zip", add_archive_member),
        ("stl", "stl/centreline.csv", add_csv_column),
        ("vtp", "vtp/lumen.vtp", save_with_vtk),
    ],
)
def test_export_keeps_earlier_export_that_user_edited(one_tube_project, export_directory, format_name, file_name, edit):
    path = export_directory / file_name
    edit(path)
    assert_export_is_refused(one_tube_project, export_directory, format_name, path.name)


def test_export_replaces_files_of_earlier_releases(one_tube_project, tmp_path):
    (tmp_path / "a.csv").write_text(
        "section,distance_um,x_um,y_um,z_um,lumen_area_um2,wall_area_um2,inner_diameter_um,outer_diameter_um,"
        "wall_thickness_um,measured_fraction,confidence,flags,vessel,z_factor,channels\n"
        "1,0,19,17,0,447,212,23,28,2,1,0.5,,1,1,1 (µ)\n",
        encoding="utf-8-sig",
    )
    (tmp_path / "lumen.stl").write_bytes(b"VesselWall, unit mm, z_factor 1, channels 1".ljust(84))
    (tmp_path / "wall-2.stl").write_bytes(b"solid inner\nfacet normal 0 0 1\n outer loop\n  vertex 0 0 0\n")
    (tmp_path / "meshes.txt").write_text(
        "Meshes of a.tif, by VesselWall\nFiles: wall-2.stl. Any others here are from another export.\nUnit: mm.\n"
    )
    for name in ("s.tif", "s-2.tif", "s-4.tif"):
        write_tiff(tmp_path / name, np.zeros((2, 4, 4), np.uint8), (1, 1, 1), "VesselWall straightened", {"a": "1"})

    targets = {"csv": tmp_path / "a.csv", "stl": tmp_path, "straightened": tmp_path / "s.tif"}
    export_project(one_tube_project, targets, MeshOptions(edge_um=4))
    mesh_names = {"inner.stl", "outer.stl", "lumen.stl", "wall.stl", "meshes.txt"}
    assert list_names(tmp_path) == {"a.csv", "s.tif", "s-4.tif", *mesh_names}


@pytest.mark.parametrize("is_ascii", [False, True])
def test_export_removes_rest_of_earlier_export_and_nothing_else(two_tube_project, tmp_path, is_ascii):
    targets = {"stl": tmp_path, "maps": tmp_path, "straightened": tmp_path / "s.tif"}
    export_project(two_tube_project, {**targets, "vtp": tmp_path}, replace(OPTIONS, ascii=is_ascii))
    segment = two_tube_project.get_segment(1)
    open_segment = replace(segment.select_sections(slice(None), slice(100)), is_closed=False)
    half_project = make_project(two_tube_project.stack, open_segment)
    # These are a renamed export, two files of the user with the names of exports, and an export to another target.
    shutil.copy(tmp_path / "lumen.stl", tmp_path / "lumen-old.stl")
    (tmp_path / "wall-3.stl").write_text("solid mine")
    tifffile.imwrite(tmp_path / "s-3.tif", np.zeros((4, 4), np.uint8))
    export_project(half_project, {"straightened": tmp_path / "s-4.tif"})

    sentences = export_project(half_project, targets, MeshOptions("mm", edge_um=4), overwrite=True)
    map_names = {"thickness.tif", "radius.tif", "confidence.tif", "channel-1.tif"}
    kept_names = {"lumen-old.stl", "wall-3.stl", "s-3.tif", "s-4.tif"}
    assert list_names(tmp_path) == {"inner.stl", "outer.stl", "meshes.txt", "s.tif", *map_names, *kept_names}
    assert any(sentence.startswith("Removed") and "lumen.stl" in sentence for sentence in sentences)


def test_export_keeps_same_meshes_in_other_format(one_tube_project, tmp_path):
    for format_name in ("stl", "vtp", "vtp"):
        export_project(one_tube_project, {format_name: tmp_path}, OPTIONS)
    assert {"lumen.stl", "lumen.vtp"} < list_names(tmp_path)
    assert "lumen.stl" in (tmp_path / "meshes.txt").read_text()

    export_project(one_tube_project, {"vtp": tmp_path}, replace(OPTIONS, unit="m"))
    assert not list(tmp_path.glob("*.stl"))


def test_export_neither_removes_nor_overwrites_its_stack(two_tube_project, one_tube_project, tmp_path):
    export_project(two_tube_project, {"straightened": tmp_path / "s.tif"})
    project = replace(one_tube_project, stack=replace(one_tube_project.stack, source=StackSource(tmp_path / "s-2.tif")))
    export_project(project, {"straightened": tmp_path / "s.tif"})
    assert list_names(tmp_path) == {"s.tif", "s-2.tif"}
    with pytest.raises(OutputError, match="the stack itself"):
        export_project(project, {"labels": tmp_path / "s-2.tif"}, overwrite=True)


@pytest.mark.parametrize("directory_name", ["a.tif", "a.csv", "wall.stl"])
def test_export_writes_nothing_if_one_target_is_a_directory(one_tube_project, tmp_path, directory_name):
    (tmp_path / directory_name).mkdir()
    targets = {"labels": tmp_path / "a.tif", "csv": tmp_path / "a.csv", "stl": tmp_path}
    with pytest.raises(OutputError, match=f"{directory_name}: Is a directory"):
        export_project(one_tube_project, targets, OPTIONS, overwrite=True)
    assert list_names(tmp_path) == {directory_name}


@pytest.mark.parametrize("locked_name", ["csv.csv", "lumen.stl", "meshes.txt"])
def test_export_changes_nothing_if_one_target_is_locked(two_tube_project, export_directory, monkeypatch, locked_name):
    files_before = read_files(export_directory)
    original_replace = os.replace

    def replace_unless_locked(source, destination):
        if locked_name in (source.name, destination.name):
            raise OSError(errno.EACCES, "")
        original_replace(source, destination)

    monkeypatch.setattr(os, "replace", replace_unless_locked)
    targets = build_targets(export_directory, ["labels", "csv", "stl"])
    with pytest.raises(OutputError, match=f"{locked_name}: Permission denied"):
        export_project(two_tube_project, targets, MeshOptions("mm", edge_um=4))
    assert read_files(export_directory) == files_before
