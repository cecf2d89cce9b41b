import shutil

import numpy as np
import pytest
import zarr

from core.domain.stack import StackSource
from core.io.stack_file import describe_stack, list_series, read_stack
from core.utils.errors import InputError

VOLUME = np.random.default_rng(0).integers(1, 4096, size=(6, 32, 32), dtype=np.uint16)


def create_axes(unit="micrometer"):
    return [{"name": name, "type": "space"} | ({"unit": unit} if unit else {}) for name in "zyx"]


def create_scale(*factors, **fields):
    return {"type": "scale", "scale": factors, **fields}


def write_group(path, metadata, zarr_format=3):
    return zarr.create_group(
        path, attributes={"ome": metadata} if zarr_format == 3 else metadata, zarr_format=zarr_format
    )


def write_image(path, volume=VOLUME, level_count=1, scale=(2, 0.5, 0.5), zarr_format=3, **array_options):
    datasets = [
        {"path": str(level), "coordinateTransformations": [create_scale(*scale)]} for level in range(level_count)
    ]
    group = write_group(path, {"multiscales": [{"axes": create_axes(), "datasets": datasets}]}, zarr_format)
    for level in range(level_count):
        pixels = volume[:, :: 2**level, :: 2**level]
        group.create_array(str(level), data=pixels, **({"chunks": (1, 16, 16)} | array_options))
    return path


def write_version_06(path, level_transformation, shared_transformation=None, intrinsic_unit="micrometer"):
    level_transformation = level_transformation | {"input": {"path": "0"}, "output": {"name": "intrinsic"}}
    multiscale = {
        "coordinateSystems": [
            {"name": "stage", "axes": create_axes("millimeter")},
            {"name": "intrinsic", "axes": create_axes(intrinsic_unit)},
        ],
        "datasets": [{"path": "0", "coordinateTransformations": [level_transformation]}],
    }
    if shared_transformation:
        ends = {"input": {"name": "intrinsic"}, "output": {"name": "stage"}}
        multiscale["coordinateTransformations"] = [shared_transformation | ends]
    write_group(path, {"multiscales": [multiscale]}).create_array("0", data=VOLUME)
    return path


def list_names(path):
    return [info.name for info, _ in list_series(StackSource(path))]


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_list_series_lists_images_of_plate(tmp_path, zarr_format):
    path = tmp_path / "a.zarr"
    write_group(path, {"plate": {"wells": [{"path": "A/1"}, {"path": "B/3"}]}}, zarr_format)
    for offset, well_path in enumerate(("A/1", "B/3")):
        write_group(path / well_path[0], {}, zarr_format)
        write_group(path / well_path, {"well": {"images": [{"path": "0"}, {"path": "f"}]}}, zarr_format)
        for image_path in ("0", "f"):
            write_image(path / well_path / image_path, VOLUME + offset, zarr_format=zarr_format)
    assert list_names(path) == ["A/1/0", "A/1/f", "B/3/0", "B/3/f"]
    assert list_names(path / "B/3") == ["0", "f"]
    assert np.array_equal(read_stack(StackSource(path, series=3)).image[0], VOLUME + 1)


@pytest.mark.parametrize(("names", "metadata"), [(["right", "left"], {"series": ["right", "left"]}), (["0", "1"], {})])
def test_list_series_lists_bioformats2raw_series(tmp_path, names, metadata):
    path = tmp_path / "a.zarr"
    write_group(path, {"bioformats2raw.layout": 3})
    write_group(path / "OME", metadata)
    for name in names:
        write_image(path / name)
    assert list_names(path) == names


@pytest.mark.parametrize(
    ("transformations", "intrinsic_unit"),
    [
        ([create_scale(2, 0.5, 0.5), create_scale(0.001, 0.001, 0.001)], "micrometer"),
        ([create_scale(1, 1, 1), create_scale(0.002, 0.0005, 0.0005)], None),
        (
            [{"type": "sequence", "transformations": [create_scale(2, 0.5, 0.5), {"type": "translation"}]}],
            "micrometer",
        ),
    ],
)
def test_describe_stack_uses_units_of_output_system_in_version_06(tmp_path, transformations, intrinsic_unit):
    path = write_version_06(tmp_path / "a.zarr", *transformations, intrinsic_unit=intrinsic_unit)
    info = describe_stack(StackSource(path))
    assert info.voxel_size_um == (2, 0.5, 0.5)
    assert not info.is_z_descending


@pytest.mark.parametrize(("scale", "is_descending"), [((-2, 0.5, 0.5), True), ((-2, -0.5, 0.5), False)])
def test_read_stack_reports_z_direction_and_keeps_plane_order(tmp_path, scale, is_descending):
    stack = read_stack(write_image(tmp_path / "a.zarr", scale=scale))
    assert stack.is_z_descending == is_descending
    assert stack.voxel_size_um == (2, 0.5, 0.5)
    assert np.array_equal(stack.image[0], VOLUME)


def test_describe_stack_reports_reflection_between_coordinate_systems(tmp_path):
    path = write_version_06(tmp_path / "a.zarr", create_scale(2, 0.5, 0.5), create_scale(-0.001, 0.001, 0.001))
    assert describe_stack(StackSource(path)).is_z_descending


def create_masked_volume():
    volume = np.zeros_like(VOLUME)
    volume[1:4, 4:12, 4:28] = VOLUME[1:4, 4:12, 4:28]
    return volume


@pytest.mark.parametrize(
    ("options", "removed_pattern"),
    [
        ({}, "0/c/[345]/*/*"),
        ({}, "0/c/2/1/0"),
        ({"zarr_format": 2}, "0/[01].*"),
        ({"shards": (2, 32, 32)}, "0/c/2/0/0"),
        ({"volume": np.where(VOLUME > 3000, VOLUME, 0)}, "0/c/[345]/*/*"),
        ({"volume": create_masked_volume(), "level_count": 2}, "0/c/3/*/*"),
        ({"volume": create_masked_volume(), "level_count": 2}, "1/c/*/*/*"),
    ],
    ids=["last planes", "one chunk", "Zarr 2", "shard", "clipped noise", "masked", "masked without coarse level"],
)
def test_describe_stack_rejects_incomplete_copy(tmp_path, options, removed_pattern):
    path = write_image(tmp_path / "a.zarr", **options)
    for chunk_path in list(path.glob(removed_pattern)):
        chunk_path.unlink()
    with pytest.raises(InputError, match=r"truncated: \d+ of its \d+ chunk files"):
        describe_stack(StackSource(path))


@pytest.mark.parametrize("options", [{}, {"level_count": 2}, {"zarr_format": 2}, {"shards": (1, 32, 32)}])
def test_read_stack_accepts_masked_image_without_its_empty_chunks(tmp_path, options):
    path = write_image(tmp_path / "a.zarr", create_masked_volume(), **options)
    array = zarr.open_array(path / "0")
    assert array.nchunks_initialized < array.nchunks
    assert np.array_equal(read_stack(path).image[0], create_masked_volume())


def test_read_stack_accepts_absent_tile_that_coarse_level_shows_empty(tmp_path):
    mosaic = VOLUME.copy()
    mosaic[:, 16:, 16:] = 0
    assert np.array_equal(read_stack(write_image(tmp_path / "a.zarr", mosaic, level_count=2)).image[0], mosaic)


def test_read_stack_accepts_complete_full_resolution_without_coarse_level(tmp_path):
    path = write_image(tmp_path / "a.zarr", level_count=2)
    shutil.rmtree(path / "1")
    assert np.array_equal(read_stack(path).image[0], VOLUME)


def write_time_series(path, time_unit):
    axes = [{"name": "t", "type": "time"} | ({"unit": time_unit} if time_unit else {}), *create_axes()]
    level = {"path": "0", "coordinateTransformations": [create_scale(500, 2, 0.5, 0.5)]}
    group = write_group(path, {"multiscales": [{"axes": axes, "datasets": [level]}]})
    group.create_array("0", data=np.stack([VOLUME, VOLUME]))
    return path


@pytest.mark.parametrize(("time_unit", "expected_s"), [("millisecond", (0, 0.5)), (None, ())])
def test_describe_stack_reports_time_coordinates_with_unit(tmp_path, time_unit, expected_s):
    assert describe_stack(StackSource(write_time_series(tmp_path / "a.zarr", time_unit))).timestamps_s == expected_s


def test_describe_stack_reads_ome_xml_of_its_series(tmp_path):
    path = tmp_path / "a.zarr"
    write_group(path, {"bioformats2raw.layout": 3})
    write_group(path / "OME", {})
    for name in "01":
        write_time_series(path / name, "millisecond")
    planes = "".join(
        f'<Plane TheT="{t}" TheZ="{z}" TheC="0" DeltaT="{10.6 * t + z}" PositionZ="{-2 * z}"/>'
        for t, z in np.ndindex(2, 6)
    )
    (path / "OME" / "METADATA.ome.xml").write_text(
        '<OME xmlns="urn:ome"><Instrument><Objective ID="a" Immersion="Water" LensNA="1.1"/>'
        '<Objective ID="b" Immersion="Air" LensNA="0.8"/></Instrument>'
        '<Image><ObjectiveSettings ID="a"/><Pixels SizeT="2"><MetadataOnly/></Pixels></Image>'
        f'<Image><ObjectiveSettings ID="b"/><Pixels SizeT="2"><MetadataOnly/>{planes}</Pixels></Image></OME>'
    )
    first, second = (describe_stack(StackSource(path, series=number)) for number in (1, 2))
    assert (first.numerical_aperture, first.timestamps_s, first.is_z_descending) == (1.1, (), False)
    assert (second.immersion_index, second.numerical_aperture) == (1, 0.8)
    assert second.timestamps_s == (0, 10.6)
    assert second.is_z_descending
