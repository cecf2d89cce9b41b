"""Saving a project over an existing file: failures, conflicts and the reuse of compressed planes."""

import errno
import itertools
import os
import signal
import subprocess
import sys
import time
import warnings
from dataclasses import replace
from unittest.mock import Mock

import h5py
import imagecodecs
import numpy as np
import pytest

from core.domain.project import Project
from core.io.atomic import get_file_signature
from core.io.project_file import load_project, load_without_pixels, save_project
from core.io.project_image import compress_in_background
from core.utils.errors import CancelledError, FileConflictError, OutputError

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def fork_child(work):
    """Run `work` in a process that can be killed or limited, without importing anything again. Return its id."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        process_id = os.fork()
    if process_id == 0:
        try:
            os._exit(work())
        finally:
            os._exit(99)
    return process_id


def spy_on_codec(monkeypatch, name):
    spy = Mock(wraps=getattr(imagecodecs, name))
    monkeypatch.setattr(imagecodecs, name, spy)
    return spy


@pytest.mark.parametrize(
    ("error", "expected_type"), [(CancelledError(), CancelledError), (OSError(errno.ENOSPC, "full"), OutputError)]
)
def test_interrupted_save_leaves_old_file(saved_path, project, error, expected_type):
    def raise_midway(fraction, stage):
        if fraction > 0:
            raise error

    content = saved_path.read_bytes()
    with pytest.raises(expected_type):
        save_project(Project(project.stack), saved_path, raise_midway)
    assert saved_path.read_bytes() == content
    assert list(saved_path.parent.iterdir()) == [saved_path]


@needs_fork
@pytest.mark.slow
def test_killed_save_leaves_complete_project(saved_path, project):
    mirrored = Project(replace(project.stack, image=project.stack.image[..., ::-1]))

    def save_alternately():
        for version in itertools.cycle([mirrored, project]):
            save_project(version, saved_path)

    rng = np.random.default_rng(0)
    segment_counts = set()
    for _ in range(50):
        process_id = fork_child(save_alternately)
        while not (temporary_paths := list(saved_path.parent.glob(".*.part"))):
            time.sleep(0.001)
        time.sleep(rng.uniform(0, 0.12))
        os.kill(process_id, signal.SIGKILL)
        assert os.waitpid(process_id, 0)[1] == signal.SIGKILL
        loaded = load_project(saved_path)
        expected = project if loaded.segments else mirrored
        assert np.array_equal(loaded.stack.image, expected.stack.image)
        segment_counts.add(len(loaded.segments))
        for path in {*temporary_paths, *saved_path.parent.glob(".*.part")}:
            path.unlink(missing_ok=True)
    assert 0 in segment_counts


@needs_fork
@pytest.mark.parametrize("free_fraction", [0, 0.01, 0.1, 0.5, 0.99])
def test_full_disk_leaves_old_file(saved_path, project, free_fraction):
    content = saved_path.read_bytes()

    def save_with_size_limit():
        import resource

        limit = int(free_fraction * len(content))
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        with pytest.raises(OutputError, match="Could not write"):
            save_project(project, saved_path)
        return 0

    assert os.waitpid(fork_child(save_with_size_limit), 0)[1] == 0
    assert saved_path.read_bytes() == content
    assert list(saved_path.parent.iterdir()) == [saved_path]


def test_write_protected_file_is_not_replaced(saved_path, project):
    saved_path.chmod(0o555)
    with pytest.raises(OutputError, match="read-only"):
        save_project(Project(project.stack), saved_path)
    assert load_project(saved_path).segments


def test_file_open_for_writing_elsewhere_is_not_replaced(saved_path, project):
    code = "import h5py, sys; file = h5py.File(sys.argv[1], 'r+'); print(flush=True); input()"
    command = [sys.executable, "-c", code, saved_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with pytest.raises(OutputError, match="locked"):
            save_project(Project(project.stack), saved_path)
        writer.communicate(b"\n")
    assert load_project(saved_path).segments


def test_file_with_another_signature_is_not_replaced(saved_path, project):
    signature = save_project(project, saved_path, expected_signature=get_file_signature(saved_path))
    save_project(Project(project.stack), saved_path)
    with pytest.raises(FileConflictError):
        save_project(project, saved_path, expected_signature=signature)
    assert not load_project(saved_path).segments


def test_only_changed_planes_are_compressed(saved_path, project, monkeypatch):
    image = project.stack.image.copy()
    image[0, 3, 5, 5] += 1
    encode = spy_on_codec(monkeypatch, "deflate_encode")
    changed = replace(project, stack=replace(project.stack, image=image))
    save_project(changed, saved_path.with_name("b.h5"), previous_path=saved_path)
    assert encode.call_count == 1
    assert np.array_equal(load_project(saved_path.with_name("b.h5")).stack.image, image)


def test_saving_again_decompresses_only_damaged_plane_and_repairs_it(saved_path, project, monkeypatch):
    with h5py.File(saved_path) as file:
        chunk = file["image"].id.get_chunk_info(3)
    with saved_path.open("rb+") as file:
        file.seek(chunk.byte_offset + chunk.size // 2)
        file.write(b"damage")
    decode = spy_on_codec(monkeypatch, "deflate_decode")
    save_project(project, saved_path)
    assert decode.call_count == 1
    assert np.array_equal(load_project(saved_path).stack.image, project.stack.image)


def test_pixels_changed_in_place_are_saved(tmp_path, stack):
    pixels = stack.image.copy()
    project = Project(replace(stack, image=pixels))
    save_project(project, tmp_path / "a.h5")
    pixels[0, 3] += 1
    save_project(project, tmp_path / "a.h5")
    assert np.array_equal(load_project(tmp_path / "a.h5").stack.image, pixels)


def test_pixels_changed_after_background_compression_are_saved(tmp_path, stack):
    pixels = stack.image.copy()
    project = Project(replace(stack, image=pixels))
    with compress_in_background(pixels) as compressed_planes:
        compressed_planes[0, 3].result()
        pixels[0, 3] += 1
        save_project(project, tmp_path / "a.h5", compressed_planes=compressed_planes)
    assert np.array_equal(load_project(tmp_path / "a.h5").stack.image, pixels)


def test_project_loaded_without_pixels_is_not_saved(saved_path):
    content = saved_path.read_bytes()
    project = load_without_pixels(saved_path)
    cropped = Project(project.stack.crop(((0, 2), (0, 2), (0, 2))))
    for derived in (project, project.with_calibration((2, 1, 1)), cropped):
        with pytest.raises(OutputError, match="without its pixels"):
            save_project(derived, saved_path)
    assert saved_path.read_bytes() == content


def test_save_deletes_only_old_temporary_files(saved_path, project):
    old_path = saved_path.with_name(".vesselwall-a.part")
    new_path = saved_path.with_name(".vesselwall-b.part")
    old_path.touch()
    new_path.touch()
    os.utime(old_path, (0, 0))
    save_project(project, saved_path)
    assert (old_path.exists(), new_path.exists()) == (False, True)
