"""The OME-XML metadata of a TIFF file, and the other files that it refers to."""

from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring

import numpy as np

from core.io.readers.calibration import convert_to_seconds, convert_to_um, get_immersion_index
from core.io.readers.series import ImageSeries
from core.utils.errors import InputError

_DEFAULT_LENGTH_UNIT = "\N{MICRO SIGN}m"
_MEDIA_WITH_FIXED_INDEX = ("Air", "Water", "WaterDipping")


def find_metadata_path(path: Path, ome_xml: str) -> Path | None:
    """Return the file that holds the metadata of `path`, if its own `ome_xml` is only a reference to that file."""
    reference = fromstring(ome_xml).find("{*}BinaryOnly") if "BinaryOnly" in ome_xml else None
    if reference is None:
        return None
    metadata_path = path.parent / reference.attrib["MetadataFile"]
    if not metadata_path.is_file():
        raise _create_missing_file_error(path, metadata_path.name)
    return metadata_path


def check_files_exist(path: Path, root: Element) -> None:
    """Raise `InputError` if another file of the set that `path` belongs to is missing."""
    for uuid in root.iterfind(".//{*}TiffData/{*}UUID[@FileName]"):
        file_name = uuid.attrib["FileName"]
        if uuid.text != root.get("UUID") and not (path.parent / file_name).is_file():
            raise _create_missing_file_error(path, file_name)


def _create_missing_file_error(path: Path, file_name: str) -> InputError:
    return InputError(f"{path.name} is part of a set of files, of which {file_name} is missing. Copy the whole set.")


def has_nonspatial_axes(root: Element) -> bool:
    """Return whether any image has several channels or time points."""
    return any(pixels.get(key, "1") != "1" for pixels in root.iterfind(".//{*}Pixels") for key in ("SizeC", "SizeT"))


def apply_metadata(image: ImageSeries, root: Element | None, image_index: int, image_count: int) -> ImageSeries:
    """Add the metadata in `root` to `image`, which is at `image_index` among the `image_count` that tifffile read."""
    if root is None:
        return image
    elements = [element for element in root.iterfind("{*}Image") if element.find("{*}Pixels/{*}TiffData") is not None]
    return apply_image_elements(image, root, elements, image_index, image_count)


def apply_image_elements(
    image: ImageSeries, root: Element, elements: list[Element], image_index: int, image_count: int
) -> ImageSeries:
    """Add the metadata of `elements[image_index]` to `image`. `elements` are Image elements of `root`."""
    if len(elements) != image_count:
        # The reader skipped an image, so the indices do not correspond.
        return _apply_objective(image, root, {})
    element = elements[image_index]
    settings = element.find("{*}ObjectiveSettings")
    image = _apply_objective(image, root, {} if settings is None else settings.attrib)
    pixels = element.findall("{*}Pixels")[0]
    z_um, y_um, x_um = (
        _read_size_um(pixels, axis) or size_um if axis in image.axes else None
        for axis, size_um in zip("ZYX", image.voxel_size_um, strict=True)
    )
    return replace(
        image,
        voxel_size_um=(z_um, y_um, x_um),
        channel_names=tuple(
            channel.get("Name") or channel.get("Fluor", "") for channel in pixels.iterfind("{*}Channel")
        ),
        timestamps_s=_read_timestamps_s(pixels),
        is_z_descending=_is_z_descending(pixels, z_um),
    )


def _get_number(element: Element, key: str) -> float:
    """Return the value of the attribute `key`, or 0 if it is missing or is not a number."""
    try:
        return float(element.get(key, 0))
    except ValueError:
        return 0


def _read_size_um(pixels: Element, axis: str) -> float | None:
    key = f"PhysicalSize{axis}"
    return convert_to_um(_get_number(pixels, key), pixels.get(f"{key}Unit", _DEFAULT_LENGTH_UNIT))


def _apply_objective(image: ImageSeries, root: Element, settings: dict[str, str]) -> ImageSeries:
    """Add the objective that `settings` refers to, or else the values on which all objectives of the file agree."""
    all_objectives = root.findall("{*}Instrument/{*}Objective")
    used_objectives = [objective for objective in all_objectives if objective.get("ID") == settings.get("ID")]
    objectives = used_objectives or all_objectives
    media = {objective.attrib["Immersion"] for objective in objectives if "Immersion" in objective.attrib}
    apertures = {_get_number(objective, "LensNA") for objective in objectives}
    medium = media.pop() if len(media) == 1 else None
    immersion_index = get_immersion_index(medium) or get_immersion_index(settings.get("Medium"))
    if "RefractiveIndex" in settings and medium not in _MEDIA_WITH_FIXED_INDEX:
        immersion_index = float(settings["RefractiveIndex"]) or immersion_index
    numerical_aperture = apertures.pop() if len(apertures) == 1 else None
    return replace(image, immersion_index=immersion_index, numerical_aperture=numerical_aperture)


def _read_timestamps_s(pixels: Element) -> tuple[float, ...]:
    """Return the time of the earliest plane of each time point, or else the multiples of the time increment."""
    time_indices = range(int(pixels.attrib["SizeT"]))
    time_s_by_index: dict[int, float] = {}
    for plane in pixels.iterfind("{*}Plane[@DeltaT]"):
        time_s = convert_to_seconds(_get_number(plane, "DeltaT"), plane.get("DeltaTUnit", "s"))
        if time_s is not None:
            time_index = int(_get_number(plane, "TheT"))
            time_s_by_index[time_index] = min(time_s, time_s_by_index.get(time_index, time_s))
    # Some writers fill in zero for every plane.
    if set(time_s_by_index) == set(time_indices) and any(time_s_by_index.values()):
        return tuple(time_s_by_index[index] for index in time_indices)
    interval_s = convert_to_seconds(_get_number(pixels, "TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
    return tuple(index * interval_s for index in time_indices) if interval_s else ()


def _is_z_descending(pixels: Element, z_step_um: float | None) -> bool:
    """Return whether the z step is negative, or the stage positions of the first volume decrease."""
    if _get_number(pixels, "PhysicalSizeZ") < 0:
        return True
    planes = [
        plane
        for plane in pixels.iterfind("{*}Plane[@PositionZ]")
        if _get_number(plane, "TheT") == 0 and _get_number(plane, "TheC") == 0
    ]
    if len(planes) < 2:
        return False
    planes.sort(key=lambda plane: _get_number(plane, "TheZ"))
    position_step = float(np.median(np.diff([_get_number(plane, "PositionZ") for plane in planes])))
    # The default unit of a position is "reference frame", which is not a length.
    um_per_unit = convert_to_um(1, planes[0].get("PositionZUnit"))
    if um_per_unit and z_step_um:
        # The stage only drifts, by much less than a step per plane, if another drive acquires the stack.
        return position_step * um_per_unit < -z_step_um / 2
    return position_step < 0
