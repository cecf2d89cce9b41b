"""The Software tag by which an exported TIFF file is distinguished from a stack."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from core.export.plan import PlannedFile
from core.export.registry import ExportFormat
from core.io.tiff_file import read_software_tag


def plan_tiff_file(path: Path, export_format: ExportFormat, write: Callable[[str, Path], object]) -> PlannedFile:
    """Plan a TIFF file that replaces only an earlier export of `export_format`.

    `write` receives the Software tag that it must record, and the path to write.
    """
    is_earlier_export = partial(is_earlier_tiff, export_format)
    return PlannedFile(path, partial(write, _get_software_tag(export_format)), is_earlier_export)


def is_earlier_tiff(export_format: ExportFormat, path: Path) -> bool:
    return read_software_tag(path) == _get_software_tag(export_format)


def _get_software_tag(export_format: ExportFormat) -> str:
    return f"VesselWall {export_format.name}"
