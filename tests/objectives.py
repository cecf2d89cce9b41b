"""Stacks that record their objective."""

import tifffile


def write_air_objective_stack(path, image, voxel_size_um):
    """Write the (z, y, x) `image` as an OME-TIFF of an air objective with a numerical aperture of 0.8."""
    sizes = {f"PhysicalSize{axis}": size_um for axis, size_um in zip("ZYX", voxel_size_um, strict=True)}
    tifffile.imwrite(path, image, ome=True, metadata={"axes": "ZYX", **sizes})
    objective_xml = '<Objective ID="Objective:0" Immersion="Air" LensNA="0.8"/>'
    instrument_xml = f'<Instrument ID="Instrument:0">{objective_xml}</Instrument>'
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace("<Image ", f"{instrument_xml}<Image "))
    return path
