from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

from core.domain.channels import ChannelSelection
from core.domain.checkpoint import Checkpoint, NetworkWeights
from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.domain.project import Project
from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.domain.stack import Stack, StackSource
from core.editing.intervals import with_flow, with_range, with_sinuses
from core.io.checkpoint_file import load_checkpoint, save_checkpoint
from core.io.project_file import load_project, save_project
from core.nn.segmentation_networks import SegmentationNetworks
from core.utils.errors import InputError
from tests.core.io.assertions import assert_checkpoints_equal, assert_projects_equal

DIAGNOSTICS = (
    Diagnostic(DiagnosticCode.PIPETTE_TRIMMED, {"length_um": 1.25, "end": "start"}),
    Diagnostic(DiagnosticCode.CONSTRAINT_OFF_SEGMENT),
)


def make_random_stack(rng, source_path):
    image = rng.integers(100, size=rng.integers(1, 9, 4)).astype(rng.choice(["u1", "i2", "u2", "f4"]))
    voxel_size_um = tuple(None if rng.random() < 0.3 else rng.random() for _ in range(3))
    source = StackSource(source_path, 2, 3, ((0, 1), (2, 3), (4, 5)), "CZYX") if rng.random() < 0.5 else None
    channel_names = ("é", "", "=1", "a b", *"abcd")[: len(image)] if rng.random() < 0.7 else ()
    immersion_index = 1.5 if rng.random() < 0.7 else None
    z_factor = rng.uniform(0.8, 1.4)
    return Stack(image, voxel_size_um, "血管 <b>.tif", "the user", z_factor, immersion_index, channel_names, source)


def make_random_config(rng, stack):
    settings = Settings()
    if rng.random() < 0.5:
        settings = Settings(axis="y", seed_zyx=(1, 2.5, 3), smoothness=2, max_thickness_um=4, appearance="dark")
    channels = ChannelSelection((len(stack.image) - 1,), (0,) if rng.random() < 0.5 else ())
    network = NetworkWeights("unet", {"widths": (2, 4), "row_summary": True}, {"a.b": rng.random((2, 3))})
    checkpoint = Checkpoint(
        method="tuned",
        networks={"lumen": network},
        arrays={"transition": rng.random(4)},
        calibration={"appearance": "dark", "min_thickness_um": rng.random(), "diffusion": False},
        metrics={"trial_error_px": np.nan},
        description="é",
    )
    return RunConfig(settings, channels, checkpoint if rng.random() < 0.7 else None)


@pytest.mark.parametrize("seed", range(12))
def test_round_trip_keeps_everything(tmp_path, tube, seed):
    rng = np.random.default_rng(seed)
    stack = make_random_stack(rng, tmp_path / "é" / "a.lif")
    project = Project(stack).with_preset(make_random_config(rng, stack))
    for index in range(seed):
        segment = replace(
            tube(index + 1, 20, section_count=index + 1, center_um=(100.0 * index, 0)),
            is_closed=bool(index % 2),
            name="é" if index % 3 else "",
            diagnostics=DIAGNOSTICS[: index % 3],
        )
        project = project.with_search_result(2 * index + 2, segment, make_random_config(rng, stack))
    save_project(project, tmp_path / "é 血管.h5")
    assert_projects_equal(load_project(tmp_path / "é 血管.h5"), project)


@pytest.mark.parametrize("sinuses", [None, [], [slice(5, 30)]])
def test_round_trip_keeps_intervals(tmp_path, project, sinuses):
    segment = with_range(project.segments[0], "a\n/b", slice(3, 9))
    segment = with_flow(with_sinuses(segment, sinuses), 1)
    save_project(project.with_segment(segment), tmp_path / "a.h5")
    assert load_project(tmp_path / "a.h5").segments[0].edits == segment.edits


def test_newer_format_is_refused(saved_path):
    with h5py.File(saved_path, "r+") as file:
        file.attrs["format_version"] += 1
    with pytest.raises(InputError, match="newer"):
        load_project(saved_path)


def test_external_link_is_refused(saved_path, project):
    save_project(project, saved_path.with_name("other.h5"))
    with h5py.File(saved_path, "r+") as file:
        del file["image"]
        file["image"] = h5py.ExternalLink("other.h5", "image")
    with pytest.raises(InputError, match="links"):
        load_project(saved_path)


@pytest.mark.parametrize("item", ["runs/1", "checkpoints/{sha256}"])
def test_dangling_reference_is_refused(saved_path, project, item):
    with h5py.File(saved_path, "r+") as file:
        del file[item.format(sha256=project.latest_config.checkpoint.sha256)]
    with pytest.raises(InputError, match="missing"):
        load_project(saved_path)


@pytest.mark.parametrize("item", ["image", "network/segments/1/points_um", "checkpoints/{sha256}/arrays/transition"])
def test_damaged_dataset_is_named(saved_path, project, item):
    name = item.format(sha256=project.latest_config.checkpoint.sha256)
    with h5py.File(saved_path) as file:
        chunk = file[name].id.get_chunk_info(0)
    content = bytearray(saved_path.read_bytes())
    content[chunk.byte_offset + chunk.size // 2] ^= 0x10
    saved_path.write_bytes(content)
    with pytest.raises(InputError, match=f"damaged: /{name} fails"):
        load_project(saved_path)


def test_checkpoint_that_does_not_match_its_hash_is_refused(tmp_path, project):
    save_checkpoint(project.latest_config.checkpoint, tmp_path / "model.h5")
    with h5py.File(tmp_path / "model.h5", "r+") as file:
        file["arrays/transition"][0] += 1
    with pytest.raises(InputError, match="hash"):
        load_checkpoint(tmp_path / "model.h5")


@pytest.mark.parametrize("changes", [{"widths": (16, 10**6)}, {"depth": 10**9}, {"depth": 2}])
def test_checkpoint_with_wrong_architecture_is_refused(project, changes):
    checkpoint = project.latest_config.checkpoint
    network = checkpoint.networks["emission"]
    networks = {**checkpoint.networks, "emission": replace(network, config={**network.config, **changes})}
    with pytest.raises(InputError, match="does not fit"):
        SegmentationNetworks.from_checkpoint(replace(checkpoint, networks=networks))


@pytest.mark.parametrize("kind", ["project", "checkpoint"])
def test_corrupted_file_is_refused_or_read_unchanged(tmp_path, kind):
    expected = load_project(Path(__file__).with_name("released") / "format-1.h5")
    save, load, assert_equal = save_project, load_project, assert_projects_equal
    if kind == "checkpoint":
        expected = expected.latest_config.checkpoint
        save, load, assert_equal = save_checkpoint, load_checkpoint, assert_checkpoints_equal
    path = tmp_path / "copy.h5"
    save(expected, path)
    content = path.read_bytes()

    rng = np.random.default_rng(1)
    refused_count = 0
    for trial in range(400):
        offset = int(len(content) * rng.random() ** 2)
        is_truncated = trial % 8 == 0
        path.write_bytes(content[:offset] if is_truncated else content[:offset] + rng.bytes(2) + content[offset + 2 :])
        try:
            assert_equal(load(path), expected)
        except InputError:
            refused_count += 1
    assert refused_count > 200


def test_load_project_takes_no_lock(saved_path):
    """Network drives may not support locks."""
    fcntl = pytest.importorskip("fcntl")
    with saved_path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert load_project(saved_path).segments
