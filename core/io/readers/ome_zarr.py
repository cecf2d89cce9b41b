"""OME-Zarr 0.3 and later. Each image of a plate or of a bioformats2raw collection is a series.

Only the full resolution is read.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import zarr

from core.io.readers.calibration import convert_to_seconds, get_voxel_size_um
from core.io.readers.metadata import is_reflection
from core.io.readers.series import ImageSeries, SeriesLoader
from core.io.readers.tiff_ome import apply_image_elements
from core.io.readers.zarr_completeness import check_chunks

_AXIS_CODE_BY_TYPE = {"time": "T", "channel": "C"}
_SUPPORTED_AXIS_CODES = frozenset("TCZYX")


@contextmanager
def open_file(path: Path) -> Iterator[list[SeriesLoader]]:
    root = zarr.open_group(path, mode="r")
    yield [partial(_load_series, path, root, image_path) for image_path in _list_image_paths(root)]


def _list_image_paths(group: Any) -> list[str]:
    """Return the paths of the images in `group`, relative to it."""
    metadata = _get_metadata(group)
    if "multiscales" in metadata:
        return [""]
    if "plate" in metadata:
        well_paths = [well["path"] for well in metadata["plate"]["wells"]]
        return [f"{well_path}/{path}" for well_path in well_paths for path in _list_image_paths(group[well_path])]
    if "well" in metadata:
        return [image["path"] for image in metadata["well"]["images"]]
    return _list_series_paths(group)


def _list_series_paths(group: Any) -> list[str]:
    """Return the paths of the images of a bioformats2raw collection, in the order of its OME-XML."""
    if "OME" in group and "series" in _get_metadata(group["OME"]):
        return list(_get_metadata(group["OME"])["series"])
    # Without a list of the series, bioformats2raw writes them to groups named 0, 1, 2 and so on.
    paths: list[str] = []
    while str(len(paths)) in group:
        paths.append(str(len(paths)))
    return paths


def _get_metadata(group: zarr.Group) -> Any:
    """Return the OME attributes, which version 0.5 and later nest under the key `ome`."""
    return group.attrs.get("ome", group.attrs)


def _load_series(path: Path, root: zarr.Group, image_path: str) -> ImageSeries:
    group: Any = root[image_path] if image_path else root
    metadata = _get_metadata(group)
    multiscale = metadata["multiscales"][0]
    level_paths = [dataset["path"] for dataset in multiscale["datasets"]]
    check_chunks(path, group, level_paths)
    axes, transformations, outer_transformations = _find_physical_system(multiscale)
    axis_codes = [_AXIS_CODE_BY_TYPE.get(axis.get("type", ""), axis["name"].upper()) for axis in axes]
    units = {code: axis.get("unit", "") for code, axis in zip(axis_codes, axes, strict=True)}
    scales = _compute_scales(transformations, axis_codes)
    outer_scales = _compute_scales(outer_transformations, axis_codes)
    channels = metadata.get("omero", {}).get("channels", ())
    name = multiscale.get("name", "")
    array = group[level_paths[0]]
    interval_s = convert_to_seconds(scales["T"], units["T"]) if "T" in scales else None
    series = ImageSeries(
        # The images of a plate need not have distinct names.
        name=f"{image_path} {name}".strip() if "plate" in _get_metadata(root) else name or image_path,
        axes="".join(code if code in _SUPPORTED_AXIS_CODES else "?" for code in axis_codes),
        array=array,
        voxel_size_um=get_voxel_size_um(scales, units),
        channel_names=tuple(channel.get("label", "") for channel in channels),
        is_z_descending=is_reflection(factors.get(code, 1) for factors in (scales, outer_scales) for code in "ZYX"),
        timestamps_s=tuple(np.arange(array.shape[axis_codes.index("T")]) * interval_s) if interval_s else (),
    )
    return _apply_ome_xml(series, path, root, image_path)


def _apply_ome_xml(series: ImageSeries, path: Path, root: zarr.Group, image_path: str) -> ImageSeries:
    """Add the objective, the time stamps and the stage direction, which only bioformats2raw's OME-XML records."""
    xml_path = path / "OME" / "METADATA.ome.xml"
    series_paths = _list_series_paths(root) if xml_path.is_file() else []
    if image_path not in series_paths:
        return series
    ome = ElementTree.parse(xml_path).getroot()
    elements = ome.findall("{*}Image[{*}Pixels]")
    described = apply_image_elements(series, ome, elements, series_paths.index(image_path), len(series_paths))
    return replace(
        series,
        immersion_index=described.immersion_index,
        numerical_aperture=described.numerical_aperture,
        timestamps_s=described.timestamps_s,
        is_z_descending=series.is_z_descending or described.is_z_descending,
    )


def _find_physical_system(multiscale: Any) -> tuple[list[Any], list[Any], list[Any]]:
    """Return the axes of the image's physical coordinates, the transformations into them, and those that follow.

    Before version 0.6, the transformations that all levels share are part of the calibration. In 0.6, they lead
    from the coordinate system of the levels to others, such as the stage's, which have units of their own.
    """
    level_transformations = multiscale["datasets"][0].get("coordinateTransformations", [])
    shared_transformations = multiscale.get("coordinateTransformations", [])
    if "coordinateSystems" not in multiscale:
        # Version 0.3 lists only the names of the axes.
        axes = [entry if isinstance(entry, dict) else {"name": entry} for entry in multiscale["axes"]]
        return axes, [*level_transformations, *shared_transformations], []
    axes_by_system = {system["name"]: system["axes"] for system in multiscale["coordinateSystems"]}
    system_name = _get_system_name(level_transformations[-1], "output") or next(iter(axes_by_system))
    axes = axes_by_system[system_name]
    following = [entry for entry in shared_transformations if _get_system_name(entry, "input") == system_name][:1]
    if following and not any("unit" in axis for axis in axes if axis.get("type") == "space"):
        output_axes = axes_by_system.get(_get_system_name(following[0], "output"), ())
        if [axis["name"] for axis in output_axes] == [axis["name"] for axis in axes]:
            return output_axes, [*level_transformations, *following], []
    return axes, level_transformations, following


def _get_system_name(transformation: Any, end: str) -> str | None:
    """Return the name of the coordinate system at `end`, input or output. Drafts of 0.6 store it as a string."""
    reference = transformation.get(end)
    return reference.get("name") if isinstance(reference, dict) else reference


def _flatten_sequences(transformations: list[Any]) -> Iterator[Any]:
    for transformation in transformations:
        if transformation["type"] == "sequence":
            yield from _flatten_sequences(transformation["transformations"])
        else:
            yield transformation


def _compute_scales(transformations: list[Any], axis_codes: list[str]) -> dict[str, float]:
    """Return the product of the scales in `transformations` by axis code, or nothing if they are not only scales."""
    steps = [step for step in _flatten_sequences(transformations) if step["type"] not in ("identity", "translation")]
    if not steps or not all("scale" in step for step in steps):
        return {}
    return dict(zip(axis_codes, np.prod([step["scale"] for step in steps], 0), strict=True))
