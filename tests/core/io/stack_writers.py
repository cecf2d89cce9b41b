"""Writing stacks in the formats that a library can write."""

import json

import h5py
import numpy as np
import tifffile
import zarr
from PIL import Image


def write_zarr(path, pixels_tczyx, voxel_size, unit="micrometer"):
    unit_attributes = {"unit": unit} if unit else {}
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", **unit_attributes} for name in "zyx"]
    level = {"path": "s0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, *voxel_size]}]}
    group = zarr.create_group(path, attributes={"ome": {"multiscales": [{"axes": axes, "datasets": [level]}]}})
    group.create_array("s0", data=pixels_tczyx, chunks=(1, 1, 5, 64, 64))
    return path


def write_ims(path, pixels_tczyx, voxel_size_um):
    def write_attribute(group, name, value):
        group.attrs[name] = np.frombuffer(str(value).encode(), "S1")

    shape_zyx = pixels_tczyx.shape[2:]
    origin_um = -7
    with h5py.File(path, "w") as file:
        for time_index, channel_index in np.ndindex(pixels_tczyx.shape[:2]):
            group = file.create_group(f"DataSet/ResolutionLevel 0/TimePoint {time_index}/Channel {channel_index}")
            padded_volume = np.pad(pixels_tczyx[time_index, channel_index], (0, 3))
            group.create_dataset("Data", data=padded_volume, chunks=(5, 8, 8))
            for axis, size in zip("ZYX", shape_zyx, strict=True):
                write_attribute(group, f"ImageSize{axis}", size)
            channel_metadata = file.require_group(f"DataSetInfo/Channel {channel_index}")
            write_attribute(channel_metadata, "Name", f"dye é{channel_index}")
        image_metadata = file.create_group("DataSetInfo/Image")
        write_attribute(image_metadata, "Unit", "um")
        for extent_index, size, step_um in zip((2, 1, 0), shape_zyx, voxel_size_um, strict=True):
            write_attribute(image_metadata, f"ExtMin{extent_index}", origin_um)
            write_attribute(image_metadata, f"ExtMax{extent_index}", origin_um + size * step_um)
    return path


def write_hdf5(path, pixels, voxel_size_um, axes="tczyx"):
    axis_tags = json.dumps({"axes": [{"key": axis} for axis in axes]})
    with h5py.File(path, "w") as file:
        file["table"] = np.zeros((100, 3))
        file["volume/data"] = pixels
        file["volume/data"].attrs.update(element_size_um=voxel_size_um, axistags=axis_tags)
    return path


def write_mha(path, volume, spacing_line="ElementSpacing = 0.0005 0.0005 0.001\n"):
    size_xyz = " ".join(map(str, volume.shape[::-1]))
    header = f"ObjectType = Image\nNDims = 3\nBinaryData = True\nBinaryDataByteOrderMSB = True\n{spacing_line}"
    header += f"DimSize = {size_xyz}\nElementType = MET_USHORT\nElementDataFile = LOCAL\n"
    path.write_bytes(header.encode() + volume.astype(">u2").tobytes())
    return path


def write_imagej_tiff(directory, pixels, unit="um", units_per_um=1, axes="ZYX"):
    path = directory / "a.tif"
    metadata = {"axes": axes, "unit": unit, "spacing": units_per_um}
    pixels_per_unit = 2 / units_per_um
    tifffile.imwrite(path, pixels, imagej=True, resolution=(pixels_per_unit, pixels_per_unit), metadata=metadata)
    return path


def write_ome_tiff(directory, volume, **options):
    path = directory / "a.ome.tif"
    metadata = {"axes": "ZYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 1}
    tifffile.imwrite(path, volume, metadata=metadata, **options)
    return path


def write_png_slices(directory, volume):
    for slice_number, plane in enumerate(volume, 1):
        Image.fromarray(plane).save(directory / f"z{slice_number}.png")
    return directory


def truncate_file(path, kept_fraction):
    content = path.read_bytes()
    path.write_bytes(content[: int(kept_fraction * len(content))])
