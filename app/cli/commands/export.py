"""`vesselwall export`: writes a project in any of the formats of `EXPORT_FORMATS`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from app.cli.command import Command
from app.cli.overwrite import add_overwrite_argument
from app.cli.terminal import print_message
from core.export.mesh_options import UM_PER_UNIT, MeshOptions
from core.export.registry import EXPORT_FORMATS, ExportFormat
from core.utils.errors import InputError

if TYPE_CHECKING:
    from core.domain.segment import VesselSegment

_FLOW_DIRECTION_BY_INLET = {"first": 1, "last": -1}


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("project", type=Path, metavar="PROJECT.h5", help="a project with walls")
    for name, export_format in EXPORT_FORMATS.items():
        parser.add_argument(
            f"--{name}", dest=name, type=Path, metavar=_get_metavar(export_format), help=export_format.help
        )
    add_overwrite_argument(parser, "also replace files that are not earlier exports")
    _add_mesh_arguments(parser)
    _add_interval_arguments(parser)


def _get_metavar(export_format: ExportFormat) -> str:
    return "DIR" if export_format.is_directory else f"F{export_format.extension}"


def _add_mesh_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("meshes")
    group.add_argument("--unit", choices=list(UM_PER_UNIT), default="um", help="of their coordinates (default: um)")
    group.add_argument(
        "--edge-length", type=float, metavar="UM", help="in µm, whatever the unit (default: a tenth of the radius)"
    )
    group.add_argument("--ascii", action="store_true", help="write STL as text, with a named solid for each patch")
    group.add_argument(
        "--extensions", type=float, default=0, metavar="N", help="add straight ends, N inner diameters long"
    )
    group.add_argument("--centreline", action="store_true", help="add the centreline with its radii, as CSV and VTP")


def _add_interval_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("marks", "They hold for this export only. Distances are as in distance_um.")
    group.add_argument("--inlet", choices=list(_FLOW_DIRECTION_BY_INLET), help="the section at which the flow enters")
    group.add_argument(
        "--range", nargs=3, action="append", default=[], metavar=("NAME", "FROM", "TO"), help="summarise this part too"
    )
    group.add_argument(
        "--sinus", nargs=2, action="append", type=float, metavar=("FROM", "TO"), help="instead of the project's sinuses"
    )


def _run_export(arguments: Namespace) -> None:
    targets: dict[str, Path] = {name: getattr(arguments, name) for name in EXPORT_FORMATS if getattr(arguments, name)}
    if not targets:
        flags = ", ".join(f"--{name}" for name in EXPORT_FORMATS)
        raise InputError(f"Say what to export, with one or more of {flags}.")
    export_formats = [EXPORT_FORMATS[name] for name in targets]
    mesh_options = _build_mesh_options(arguments, export_formats)

    from core.export.exporter import export_project
    from core.io.project_file import load_project, load_without_pixels

    if any(export_format.needs_pixels for export_format in export_formats):
        project = load_project(arguments.project)
    else:
        project = load_without_pixels(arguments.project)
    for segment in project.segments:
        project = project.with_segment(_apply_interval_arguments(segment, arguments))
    print_message(*export_project(project, targets, mesh_options, overwrite=arguments.overwrite))


def _build_mesh_options(arguments: Namespace, export_formats: list[ExportFormat]) -> MeshOptions:
    """Raise `InputError` if an option other than `--unit` is given, and none of `export_formats` uses it."""
    mesh_options = MeshOptions(
        unit=arguments.unit,
        edge_um=arguments.edge_length,
        extension_diameters=arguments.extensions,
        ascii=arguments.ascii,
        include_centerline=arguments.centreline,
    )
    has_mesh_format = any(export_format.uses_mesh_options for export_format in export_formats)
    if not has_mesh_format and mesh_options != MeshOptions(unit=arguments.unit):
        flags = [
            f"--{name} {_get_metavar(export_format)}"
            for name, export_format in EXPORT_FORMATS.items()
            if export_format.uses_mesh_options
        ]
        raise InputError(f"Those options are for meshes. Add {' or '.join(flags)}.")
    return mesh_options


def _apply_interval_arguments(segment: VesselSegment, arguments: Namespace) -> VesselSegment:
    """Return `segment` with the ranges, the sinuses and the flow direction of `arguments`."""
    from core.editing.intervals import find_sections_by_distance, with_flow, with_range, with_sinuses

    for name, from_text, to_text in arguments.range:
        try:
            distances_um = (float(from_text), float(to_text))
        except ValueError:
            raise InputError(f"The range {name} must end in two distances, not {from_text} and {to_text}.") from None
        segment = with_range(segment, name, find_sections_by_distance(segment, *distances_um))
    if arguments.sinus:
        sinuses = [find_sections_by_distance(segment, from_um, to_um) for from_um, to_um in arguments.sinus]
        segment = with_sinuses(segment, sinuses)
    if arguments.inlet:
        segment = with_flow(segment, _FLOW_DIRECTION_BY_INLET[arguments.inlet])
    return segment


COMMAND = Command(
    name="export",
    summary="write meshes, labels, measurements or a report from a project",
    add_arguments=_add_arguments,
    run=_run_export,
)
