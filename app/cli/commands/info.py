"""`vesselwall info`: prints a stack's dimensions and calibration."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING

from app.cli.command import Command
from app.cli.stack_arguments import add_stack_arguments, build_stack_source
from app.cli.terminal import print_message

if TYPE_CHECKING:
    from core.io.stack_file import StackInfo

_MAX_LISTED_TIMESTAMP_COUNT = 8


def _add_arguments(parser: ArgumentParser) -> None:
    add_stack_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def _run_info(arguments: Namespace) -> None:
    from core.io.stack_file import describe_stack

    stack_info = describe_stack(build_stack_source(arguments.stack, arguments))
    if arguments.voxel_size:
        stack_info = replace(stack_info, voxel_size_um=arguments.voxel_size, suggested_z_step_um=None)
    if arguments.json:
        print_message(_format_json(stack_info))
    else:
        print_message(*_format_lines(stack_info))


def _format_json(stack_info: StackInfo) -> str:
    fields = {
        "shape_zyx": stack_info.shape_zyx,
        "channels": stack_info.channel_count,
        "timepoints": stack_info.timepoint_count,
        "series": stack_info.series_count,
        "voxel_size_um": stack_info.voxel_size_um,
        "suggested_z_step_um": stack_info.suggested_z_step_um,
        "is_z_descending": stack_info.is_z_descending,
        "channel_names": stack_info.channel_names,
        "timestamps_s": stack_info.timestamps_s,
        "immersion_index": stack_info.immersion_index,
        "numerical_aperture": stack_info.numerical_aperture,
        "files": [path.name for path in stack_info.file_paths],
    }
    return json.dumps(fields)


def _format_lines(stack_info: StackInfo) -> list[str]:
    voxel_sizes = ["unknown" if size_um is None else f"{size_um:g}" for size_um in stack_info.voxel_size_um]
    channels = str(stack_info.channel_count)
    if stack_info.channel_names:
        channels += f" ({', '.join(name or 'unnamed' for name in stack_info.channel_names)})"
    lines = [
        f"Voxels (z, y, x): {', '.join(map(str, stack_info.shape_zyx))}",
        f"Voxel size in um (z, y, x): {', '.join(voxel_sizes)}",
        f"Channels: {channels}",
        f"Time points: {stack_info.timepoint_count}",
        f"Series: {stack_info.series_count}",
    ]
    if stack_info.series_count > 1 and stack_info.name:
        lines.append(f"Described here: {stack_info.name}")
    if stack_info.immersion_index:
        lines.append(f"Refractive index of the immersion medium: {stack_info.immersion_index:g}")
    if stack_info.numerical_aperture:
        lines.append(f"Numerical aperture: {stack_info.numerical_aperture:g}")
    if z_step_um := stack_info.suggested_z_step_um:
        voxel_size = ",".join([f"{z_step_um:g}", *voxel_sizes[1:]])
        lines.append(f"Probable z step in um: {z_step_um:g}, which the format omits (--voxel-size {voxel_size})")
    if stack_info.is_z_descending:
        lines.append("Direction of z: descending")
    if stack_info.timestamps_s:
        lines.append(f"Time stamps in s: {_format_timestamps(stack_info.timestamps_s)}")
    if stack_info.file_paths:
        lines.append(f"Files in the set: {len(stack_info.file_paths)}")
    return lines


def _format_timestamps(timestamps_s: tuple[float, ...]) -> str:
    """List `timestamps_s`, or the first few and the last if there are many."""
    texts = [f"{time_s:g}" for time_s in timestamps_s]
    if len(texts) > _MAX_LISTED_TIMESTAMP_COUNT:
        texts[_MAX_LISTED_TIMESTAMP_COUNT - 2 : -1] = ["..."]
    return ", ".join(texts)


COMMAND = Command(name="info", summary="describe a stack", add_arguments=_add_arguments, run=_run_info)
