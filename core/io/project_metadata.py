"""Everything in a project file but its pixels. docs/project-format.md describes the layout."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from core.domain.channels import ChannelSelection
from core.domain.network import VesselNetwork
from core.domain.project import Project
from core.domain.run import Run
from core.domain.settings import Settings
from core.domain.stack import Stack, StackSource, VoxelSize, check_calibration
from core.io.checkpoint_file import read_checkpoint, write_checkpoint
from core.io.hdf5 import FORMAT_VERSION, get_format_version, list_numbered_items, read_attributes, write_attributes
from core.io.migrations import migrate_project
from core.io.segment_groups import read_annotation, read_segment, write_annotation, write_segment
from core.io.source_path import get_relative_source_path, get_source_name, resolve_source_path
from core.utils.arrays import Pixels
from core.utils.errors import ParameterError


def write_project_metadata(project: Project, file: h5py.File, shared_path: Path | None) -> None:
    """Write `project` to a `file` that already has an item `image`, whose attributes describe the stack.

    `shared_path` is the destination of a file that must hold no absolute path, and None for a private file.
    """
    _write_stack_metadata(project.stack, file)
    if project.stack.source:
        _write_source(project.stack.source, file.create_group("source"), shared_path)
    checkpoints_group = file.create_group("checkpoints")
    for sha256, checkpoint in project.checkpoints.items():
        write_checkpoint(checkpoint, checkpoints_group.create_group(sha256))
    runs_group = file.create_group("runs")
    for run_id, run in project.runs.items():
        _write_run(run, runs_group.create_group(str(run_id)))
    segments_group = file.create_group("network/segments")
    for segment in project.segments:
        write_segment(segment, segments_group.create_group(str(segment.id)))
    for index, annotation in enumerate(project.annotations):
        write_annotation(annotation, file.create_group(f"annotations/{index}"))


def read_project_metadata(file: h5py.File, pixels: Pixels) -> Project:
    """Return the project in a `file` of any format version, with the (channel, z, y, x) image `pixels`."""
    stack = _read_stack_metadata(file, pixels)
    read_project = migrate_project if get_format_version(file) < FORMAT_VERSION else _read_project
    project = read_project(file, stack)
    _check_references(project)
    return project


def read_source(file: h5py.File) -> StackSource | None:
    """Return the source of the stack in `file`. Its path is not absolute if the source's directory is unknown."""
    if "source" not in file:
        return None
    attributes = read_attributes(file["source"])
    stored_path = attributes["path"]
    return StackSource(
        path=resolve_source_path(stored_path, Path(file.filename)) if attributes.get("relative") else Path(stored_path),
        series=attributes.get("series"),
        time=attributes.get("time"),
        region=attributes.get("region"),
        axes=attributes.get("axes"),
    )


def _read_project(file: h5py.File, stack: Stack) -> Project:
    checkpoints = map(read_checkpoint, file["checkpoints"].values())
    segments = (read_segment(group, int(key)) for key, group in file["network/segments"].items())
    return Project(
        stack,
        VesselNetwork.from_segments(segments),
        runs={int(key): _read_run(group) for key, group in file["runs"].items()},
        checkpoints={checkpoint.sha256: checkpoint for checkpoint in checkpoints},
        annotations=tuple(map(read_annotation, list_numbered_items(file, "annotations"))),
    )


def _check_references(project: Project) -> None:
    for segment in project.segments:
        if segment.run_id not in project.runs:
            raise ValueError(f"segment {segment.id} refers to the missing run {segment.run_id}")
    for run_id, run in project.runs.items():
        run.channels.validate(project.stack)
        if run.checkpoint_sha256 and run.checkpoint_sha256 not in project.checkpoints:
            raise ValueError(f"run {run_id} refers to a missing model")


def _write_stack_metadata(stack: Stack, file: h5py.File) -> None:
    single_line_names = [" ".join(name.split()) for name in stack.channel_names]
    image_attributes = {
        "name": stack.name,
        "voxel_size_um": np.array(stack.voxel_size_um, float),
        "voxel_size_source": stack.voxel_size_source,
        "z_factor": stack.z_factor,
        "immersion_index": stack.immersion_index,
        "numerical_aperture": stack.numerical_aperture,
        "z_descending": stack.is_z_descending,
        "suggested_z_step_um": stack.suggested_z_step_um,
        "channel_names": "\n".join(single_line_names) if single_line_names else None,
    }
    write_attributes(file["image"], image_attributes)


def _write_source(source: StackSource, group: h5py.Group, shared_path: Path | None) -> None:
    relative_path = get_relative_source_path(source.path, shared_path) if shared_path else None
    attributes = {
        "path": (relative_path or get_source_name(source.path)) if shared_path else str(source.path),
        "relative": relative_path is not None,
        "series": source.series,
        "time": source.time,
        "region": source.region,
        "axes": source.axes,
    }
    write_attributes(group, attributes)


def _read_stack_metadata(file: h5py.File, pixels: Pixels) -> Stack:
    if pixels.ndim != 4 or not pixels.size:
        raise ValueError("its image has the wrong shape")
    attributes = read_attributes(file["image"])
    z, y, x = (None if np.isnan(size_um) else size_um for size_um in attributes["voxel_size_um"])
    _check_stored_calibration((z, y, x), attributes)
    return Stack(
        image=pixels,
        voxel_size_um=(z, y, x),
        name=attributes["name"],
        voxel_size_source=attributes["voxel_size_source"],
        z_factor=attributes.get("z_factor"),
        immersion_index=attributes.get("immersion_index"),
        channel_names=tuple(attributes["channel_names"].split("\n")) if "channel_names" in attributes else (),
        source=read_source(file),
        numerical_aperture=attributes.get("numerical_aperture"),
        is_z_descending=bool(attributes.get("z_descending")),
        suggested_z_step_um=attributes.get("suggested_z_step_um"),
    )


def _check_stored_calibration(voxel_size_um: VoxelSize, attributes: Mapping[str, Any]) -> None:
    """Raise `ValueError`, not `ParameterError`, because the values are the file's and no argument can correct them."""
    try:
        check_calibration(voxel_size_um, attributes.get("z_factor"))
    except ParameterError as error:
        raise ValueError(f"its {error.parameter} is {error.value:g}, but {error.reason}") from error
    for key in ("immersion_index", "numerical_aperture", "suggested_z_step_um"):
        if key in attributes and not np.isfinite(attributes[key]):
            raise ValueError(f"its {key} is not finite")


def _write_run(run: Run, group: h5py.Group) -> None:
    attributes = {
        "channels": run.channels.inner,
        "outer_channels": run.channels.outer or None,
        "checkpoint": run.checkpoint_sha256,
        "program_version": run.program_version,
    }
    write_attributes(group, attributes)
    write_attributes(group.create_group("settings"), run.settings.to_dict())


def _read_run(group: h5py.Group) -> Run:
    attributes = read_attributes(group)
    return Run(
        settings=Settings.from_dict(read_attributes(group["settings"])),
        channels=ChannelSelection(attributes["channels"], attributes.get("outer_channels", ())),
        checkpoint_sha256=attributes.get("checkpoint"),
        program_version=attributes["program_version"],
    )
