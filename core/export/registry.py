"""The registry of export formats. The flags, the menu and the exporter all read it.

Planners are named by entry point, as `module:attribute`, so that listing the formats imports no numerical library.
"""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class ExportFormat:
    name: str
    """Its key in `EXPORT_FORMATS`. It must not change once it is released."""
    title: str
    """A lowercase noun phrase that can follow "the"."""
    help: str
    planner: str
    """The entry point of a `core.export.plan.Planner`."""
    file_suffix: str = ""
    """The end of the suggested file name, such as ".labels.tif". It is empty if the export is a directory."""
    needs_pixels: bool = False
    """Whether the project must be loaded with its image."""
    uses_mesh_options: bool = False

    @property
    def is_directory(self) -> bool:
        return not self.file_suffix

    @property
    def extension(self) -> str:
        """The extension that the file's name must have, such as ".tif". It is empty for a directory."""
        return Path(f"stem{self.file_suffix}").suffix


_FORMATS = (
    ExportFormat(
        name="stl",
        title="meshes (STL)",
        help="the borders as open tubes, and the lumen and the wall as closed solids",
        planner="core.export.meshes.stl:STL_PLANNER",
        uses_mesh_options=True,
    ),
    ExportFormat(
        name="vtp",
        title="meshes (VTP)",
        help="those meshes with numbered patches, and thickness and confidence on the points",
        planner="core.export.meshes.vtp:VTP_PLANNER",
        uses_mesh_options=True,
    ),
    ExportFormat(
        name="labels",
        title="labels",
        help="a volume in which 1 is lumen and 2 is wall",
        planner="core.export.labels:plan_labels",
        file_suffix=".labels.tif",
    ),
    ExportFormat(
        name="rois",
        title="outlines",
        help="the borders in each XY plane, for Fiji's ROI Manager",
        planner="core.export.rois:plan_rois",
        file_suffix=".rois.zip",
    ),
    ExportFormat(
        name="csv",
        title="measurements",
        help="a row for each section, in µm",
        planner="core.export.table_files:plan_sections_csv",
        file_suffix=".csv",
    ),
    ExportFormat(
        name="summary",
        title="summary",
        help="totals and means of the vessel, its ranges, its tube and each sinus",
        planner="core.export.table_files:plan_summary_csv",
        file_suffix=".summary.csv",
    ),
    ExportFormat(
        name="xlsx",
        title="workbook",
        help="the summary, the sections and the settings, for Excel",
        planner="core.export.table_files:plan_workbook",
        file_suffix=".xlsx",
    ),
    ExportFormat(
        name="maps",
        title="maps",
        help="thickness, radius, confidence and intensity by distance and angle, as TIFF",
        planner="core.export.wall_maps:plan_wall_maps",
        needs_pixels=True,
    ),
    ExportFormat(
        name="straightened",
        title="straightened stack",
        help="a plane for each section, with all channels",
        planner="core.export.straightened_stacks:plan_straightened_stacks",
        file_suffix=".straightened.tif",
        needs_pixels=True,
    ),
    ExportFormat(
        name="report",
        title="report",
        help="figures, settings, warnings and a methods paragraph",
        planner="core.export.report:plan_report",
        file_suffix=".pdf",
        needs_pixels=True,
    ),
)
EXPORT_FORMATS: dict[str, ExportFormat] = {export_format.name: export_format for export_format in _FORMATS}
