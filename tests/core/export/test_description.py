import csv
import re
import zipfile
from dataclasses import replace

import numpy as np
import openpyxl
import pypdfium2
import pytest

from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.domain.stack import Stack, StackSource
from core.editing.sections import set_sections_excluded
from core.export.exporter import export_project
from core.export.mesh_options import MeshOptions
from core.export.messages import format_diagnostics, format_summary
from core.export.registry import EXPORT_FORMATS
from core.meshing.solids import mesh_segment
from tests.factories import make_project

PIXEL_UM = 4000
TRIM = Diagnostic(DiagnosticCode.PIPETTE_TRIMMED, {"length_um": 12_345.0, "end": "start"})


def remove_whitespace(text):
    return re.sub(r"\s", "", text)


def read_pdf_text(path):
    page_texts = [page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(path)]
    return remove_whitespace("".join(page_texts))


@pytest.fixture(scope="module")
def exported(tube, tmp_path_factory):
    """A project, its targets in every format, and the export's sentences.

    Its segment is over 10 000 µm in every size, exits the stack at a slant, and has a stored and a derived diagnostic.
    """
    directory = tmp_path_factory.mktemp("jane-doe")
    center_um = (20 * PIXEL_UM, 20 * PIXEL_UM)
    segment = tube(8 * PIXEL_UM, 11 * PIXEL_UM, pitch=PIXEL_UM, slope=0.3, center_um=center_um)
    segment = set_sections_excluded(replace(segment, diagnostics=(TRIM,)), slice(2, 4), is_excluded=True)
    stack = Stack(
        np.zeros((1, 21, 40, 50), np.uint8), (PIXEL_UM,) * 3, "a.tif", source=StackSource(directory / "a.tif")
    )
    project = make_project(stack, segment)
    targets = {name: directory / f"{name}{export_format.file_suffix}" for name, export_format in EXPORT_FORMATS.items()}
    sentences = export_project(project, targets, MeshOptions(edge_um=4 * PIXEL_UM, include_centerline=True))
    return project, targets, sentences


def test_summary_table_and_report_have_one_length_and_no_exponent(exported):
    project, targets, _ = exported
    row = next(csv.DictReader(targets["summary"].read_text().splitlines()))
    length_text = f"{float(row['length_um']):.0f}"
    summary = remove_whitespace(format_summary(project.segments[0], project.stack))
    report_text = read_pdf_text(targets["report"])
    assert f"over{length_text}µm" in summary
    assert f"over{length_text}µm" in report_text
    assert f"wholevesselall{length_text}" in report_text
    assert "e+" not in summary + report_text


def test_every_output_has_stored_and_derived_diagnostics(exported):
    _, targets, sentences = exported
    texts = [
        "".join(sentences),
        read_pdf_text(targets["report"]),
        "".join(value for _, value in openpyxl.load_workbook(targets["xlsx"])["About"].values),
        (targets["stl"] / "meshes.txt").read_text(encoding="utf-8"),
    ]
    for text in map(remove_whitespace, texts):
        assert "12345µmatthestart" in text
        assert "Excluded:sections3to4." in text


def test_no_export_contains_absolute_path(exported):
    _, targets, _ = exported
    contents = [path.read_bytes() for path in targets["csv"].parent.rglob("*.*")]
    contents.append(read_pdf_text(targets["report"]).encode())
    for format_name in ("xlsx", "rois"):
        with zipfile.ZipFile(targets[format_name]) as archive:
            contents += map(archive.read, archive.namelist())
    # ImageJ's metadata is UTF-16, whose other bytes are 0.
    assert not any(b"jane-doe" in content.replace(b"\0", b"") for content in contents)


def test_mesh_diagnostic_names_its_vessel(two_tube_project, tmp_path, monkeypatch):
    diagnostic = Diagnostic(DiagnosticCode.MESH_FOLD_SMOOTHED, interval=range(1, 2))
    monkeypatch.setattr(
        "core.export.meshes.meshed_segments.mesh_segment",
        lambda *arguments: replace(mesh_segment(*arguments), diagnostic=diagnostic),
    )
    sentences = export_project(two_tube_project, {"stl": tmp_path}, MeshOptions(edge_um=4))
    expected = f"{two_tube_project.get_segment(2).label}: {format_diagnostics([diagnostic])[0]}"
    assert expected in sentences
    assert expected in (tmp_path / "meshes.txt").read_text()
