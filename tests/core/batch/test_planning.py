import numpy as np
import pytest
import tifffile

from core.batch.output_directory import BatchOutputDirectory
from core.batch.planning import BatchInputs, plan_batch
from core.batch.project_matching import match_projects
from core.io.project_file import save_project
from core.io.stack_file import read_stack
from tests.factories import make_project


def write_noise_stack(path, seed=0, shape=(5, 8, 9), **metadata):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(0, 255, shape, np.uint8)
    tifffile.imwrite(path, pixels, imagej=True, metadata={"axes": "TZYX"[-len(shape) :], **metadata})


def match_paths(root, *paths, **options):
    """Plan and match `paths`, which are relative to `root`, with the output directory in/out."""
    output_directory = BatchOutputDirectory(root / "in" / "out")
    items = plan_batch(BatchInputs([root / path for path in paths], **options), output_directory)
    return match_projects(items, output_directory).matches


def plan_paths(root, *paths, **options):
    return [match.item for match in match_paths(root, *paths, **options)]


def test_plan_batch_lists_only_stacks_in_natural_order(tmp_path):
    for name in ("v10", "v2", "v2.labels", ".v3", "m2/V2", "out/v7"):
        write_noise_stack(tmp_path / "in" / f"{name}.tif")
    for z in range(4):
        write_noise_stack(tmp_path / "in" / "slices" / f"z{z}.tif", shape=(8, 9))
    write_noise_stack(tmp_path / "in" / "w.tif", shape=(2, 5, 8, 9), finterval=2.5)
    (tmp_path / "in" / "notes.txt").write_text("a")
    items = plan_paths(tmp_path, "in", "in/v10.tif")
    assert [item.name for item in items] == ["V2", "slices", "in-v2", "v10", "w-t1", "w-t2"]
    positions = [(item.sequence_name, item.step, item.time_s) for item in items[3:]]
    assert positions == [("", 0, None), ("w", 1, 0), ("w", 2, 2.5)]


def test_plan_batch_numbers_single_sequence_in_given_order(tmp_path):
    write_noise_stack(tmp_path / "v10.tif")
    write_noise_stack(tmp_path / "v2.tif")
    items = plan_paths(tmp_path, "v10.tif", "v2.tif", is_single_sequence=True, interval_s=3)
    assert [(item.name, item.step, item.time_s) for item in items] == [("v10", 1, 0), ("v2", 2, 3)]


def test_plan_batch_lists_every_series_and_time_point(data, tmp_path):
    items = plan_paths(tmp_path, data / "formats" / "xz-example.lif", data / "formats" / "CD_s_1_t_3_c_2_z_5.czi")
    assert list(dict.fromkeys(item.source.series for item in items)) == [1, 2, 3, None]
    assert [item.time_s for item in items[-3:]] == pytest.approx([0, 60, 120], abs=0.1)


def test_match_projects_compares_pixels(tube, tmp_path):
    write_noise_stack(tmp_path / "a" / "v.tif")
    save_project(
        make_project(read_stack(tmp_path / "a" / "v.tif").with_calibration((1, 1, 1)), tube(2, 3)),
        tmp_path / "in" / "out" / "v.h5",
    )
    (tmp_path / "a").rename(tmp_path / "moved")
    write_noise_stack(tmp_path / "other" / "v.tif", seed=1)
    matches = match_paths(tmp_path, "other", "moved")
    assert [(match.item.name, match.has_current_pixels) for match in matches] == [("other-v", False), ("v", True)]

    write_noise_stack(tmp_path / "a" / "v.tif", seed=2)
    [match] = match_paths(tmp_path, "a")
    assert (match.item.name, match.has_current_pixels) == ("v", False)


def test_time_points_of_two_files_with_one_name_stay_apart(tmp_path):
    write_noise_stack(tmp_path / "day1" / "v.tif", shape=(2, 5, 8, 9))
    write_noise_stack(tmp_path / "day2" / "v.tif", shape=(3, 5, 8, 9))
    item = plan_paths(tmp_path, "day1", "day2")[-1]
    assert (item.name, item.sequence_name) == ("day2-v-t3", "day2-v")


def test_plan_batch_has_one_item_for_2d_movie(tmp_path):
    write_noise_stack(tmp_path / "movie.tif", axes="TYX", finterval=0.5)
    items = plan_batch(BatchInputs([tmp_path / "movie.tif"]), BatchOutputDirectory(tmp_path / "out"))
    assert [item.name for item in items] == ["movie"]
