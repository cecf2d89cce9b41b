import numpy as np
import pytest
import tifffile

from core.domain.stack import StackSource
from core.io.stack_file import describe_stack, read_stack
from core.utils.errors import AxesError, InputError

PIXELS_CZYX = np.random.default_rng(0).integers(4096, size=(2, 6, 16, 18), dtype=np.uint16)
LOCAL_PLANES_XML = '<TiffData IFD="0" PlaneCount="12"/>'
OBJECTIVES_XML = (
    '<Instrument><Objective ID="Objective:0" Immersion="Air" LensNA="0.8"/>'
    '<Objective ID="Objective:1" Immersion="Oil" LensNA="1.3"/></Instrument>'
)


def format_ome(body, uuid="a"):
    return f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{uuid}">{body}</OME>'


def format_image(pixels_xml=LOCAL_PLANES_XML, image_xml="", **attributes):
    defaults = {"SizeX": 18, "SizeY": 16, "SizeZ": 6, "SizeC": 2, "SizeT": 1}
    defaults |= {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2}
    text = " ".join(f'{key}="{value}"' for key, value in (defaults | attributes).items())
    return f'<Image>{image_xml}<Pixels DimensionOrder="XYZCT" Type="uint16" {text}>{pixels_xml}</Pixels></Image>'


def format_file_reference(stem, first_channel=0, plane_count=6):
    uuid = f'<UUID FileName="{stem}.ome.tif">urn:uuid:{stem}</UUID>'
    return f'<TiffData FirstC="{first_channel}" IFD="0" PlaneCount="{plane_count}">{uuid}</TiffData>'


def write_file(directory, body, pixels=PIXELS_CZYX, stem="a"):
    path = directory / f"{stem}.ome.tif"
    tifffile.imwrite(path, pixels, description=format_ome(body, stem), metadata=None, photometric="minisblack")
    return path


def describe_image(directory, extra_xml, **attributes):
    return describe_stack(StackSource(write_file(directory, format_image(LOCAL_PLANES_XML + extra_xml, **attributes))))


def write_channel_files(directory, metadata_location):
    """Write one file per channel. The metadata is in "each" file, in the "first" only, or in a "companion" file."""
    image_xml = format_image(format_file_reference("a") + format_file_reference("b", first_channel=1))
    bodies = [image_xml, image_xml]
    if metadata_location == "first":
        bodies[1] = '<BinaryOnly MetadataFile="a.ome.tif" UUID="urn:uuid:a"/>'
    if metadata_location == "companion":
        bodies = ['<BinaryOnly MetadataFile="c.companion.ome" UUID="urn:uuid:c"/>'] * 2
        (directory / "c.companion.ome").write_text(format_ome(image_xml, "c"))
    return tuple(write_file(directory, *arguments) for arguments in zip(bodies, PIXELS_CZYX, "ab", strict=True))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("metadata_location", ["each", "first", "companion"])
def test_read_stack_reads_whole_set_from_any_file(tmp_path, metadata_location):
    paths = write_channel_files(tmp_path, metadata_location)
    for path in paths:
        stack = read_stack(path)
        assert np.array_equal(stack.image, PIXELS_CZYX)
        assert stack.voxel_size_um == (2, 0.5, 0.5)
        assert describe_stack(StackSource(path)).file_paths == paths


@pytest.mark.parametrize(
    ("metadata_location", "missing_name"),
    [("each", "a.ome.tif"), ("first", "a.ome.tif"), ("companion", "a.ome.tif"), ("companion", "c.companion.ome")],
)
def test_describe_stack_names_missing_file_of_set(tmp_path, metadata_location, missing_name):
    _, path = write_channel_files(tmp_path, metadata_location)
    (tmp_path / missing_name).unlink()
    with pytest.raises(InputError, match=f"{missing_name} is missing"):
        describe_stack(StackSource(path))


def test_read_stack_reads_series_that_is_stored_in_another_file(tmp_path):
    body = "".join(format_image(format_file_reference(stem), SizeC=1) for stem in "ab")
    paths = tuple(write_file(tmp_path, body, volume, stem) for volume, stem in zip(PIXELS_CZYX, "ab", strict=True))
    assert np.array_equal(read_stack(StackSource(paths[0], series=2)).image, PIXELS_CZYX[1:])
    assert describe_stack(StackSource(paths[0])).file_paths == paths


def test_read_stack_requires_axes_if_metadata_does_not_describe_pages(tmp_path):
    with pytest.raises(AxesError):
        read_stack(write_file(tmp_path, format_image(SizeX=16, SizeY=18)))


@pytest.mark.parametrize(
    ("first_attributes", "second_attributes", "expected_names"),
    [
        ('Name="CD31" EmissionWavelength="520"', 'Name=" SMA " EmissionWavelength="670"', ("CD31", "SMA")),
        ('ExcitationWavelength="488"', 'Fluor="Cy5" ExcitationWavelength="640"', ("", "Cy5")),
        ('Name="None"', 'Name="Channel:0:1"', ()),
        ("", "", ()),
    ],
)
def test_describe_stack_reads_channel_names(tmp_path, first_attributes, second_attributes, expected_names):
    channels_xml = f'<Channel ID="Channel:0:0" {first_attributes}/><Channel ID="Channel:0:1" {second_attributes}/>'
    assert describe_image(tmp_path, channels_xml).channel_names == expected_names


@pytest.mark.parametrize(
    ("position_step", "unit", "is_descending"),
    [(2, "um", False), (-2, "um", True), (-0.002, "mm", True), (-1, "reference frame", True), (-0.01, "um", False)],
)
def test_describe_stack_takes_z_direction_from_plane_positions(tmp_path, position_step, unit, is_descending):
    planes_xml = "".join(
        f'<Plane TheZ="{z}" TheC="0" TheT="0" PositionZ="{50 + z * position_step}" PositionZUnit="{unit}"/>'
        for z in reversed(range(6))
    )
    info = describe_image(tmp_path, planes_xml)
    assert info.is_z_descending == is_descending
    assert info.voxel_size_um[0] == 2


@pytest.mark.parametrize(
    ("times_ms", "expected_timestamps_s"),
    [((500, 11_100, 23_000), (0, 10.6, 22.5)), ((), (0, 4, 8)), ((0, 0, 0), (0, 4, 8)), ((5, 9, 7), ())],
)
def test_describe_stack_prefers_plane_times_to_time_increment(tmp_path, times_ms, expected_timestamps_s):
    planes_xml = "".join(
        f'<Plane TheZ="0" TheC="0" TheT="{index}" DeltaT="{time_ms}" DeltaTUnit="ms"/>'
        for index, time_ms in enumerate(times_ms)
    )
    info = describe_image(tmp_path, planes_xml, SizeZ=2, SizeT=3, TimeIncrement=4)
    assert info.timestamps_s == expected_timestamps_s


@pytest.mark.parametrize(
    ("settings_xml", "expected_index", "expected_aperture"),
    [
        ('<ObjectiveSettings ID="Objective:0"/>', 1, 0.8),
        ('<ObjectiveSettings ID="Objective:1"/>', 1.518, 1.3),
        ('<ObjectiveSettings ID="Objective:1" RefractiveIndex="1.406"/>', 1.406, 1.3),
        ("", None, None),
    ],
)
def test_read_stack_uses_objective_of_its_image(tmp_path, settings_xml, expected_index, expected_aperture):
    stack = read_stack(write_file(tmp_path, OBJECTIVES_XML + format_image(image_xml=settings_xml)))
    assert stack.immersion_index == expected_index
    assert stack.numerical_aperture == expected_aperture
