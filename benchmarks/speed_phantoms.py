"""The phantoms that `benchmarks.speed` uses."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from enum import StrEnum
from pathlib import Path

import numpy as np

from core.io.tiff_file import write_tiff
from core.synthetic.parameters import DyePattern, PhantomParameters
from core.synthetic.phantom import make_phantom
from core.utils.arrays import Pixels

_WIDE_FIELD_SIZE_PX = 2048
_WIDE_FIELD_FIRST_ROW = 700
_WIDE_FIELD_GAIN = 16
"""Converts 8-bit values to 12 bits."""


class SpeedPhantom(StrEnum):
    """The values are the column names in the tables."""

    LARGE_CUBE = "512³"
    LARGE_CUBE_ALONG_Z = "512³ along z"
    SMALL_CUBE = "128³"
    WIDE_FIELD = "2048×2048×100"
    SHORT_VESSEL = "400 long"
    LONG_VESSEL = "4000 long"


def write_speed_phantom(name: SpeedPhantom, seed: int, directory: Path) -> Path:
    """Write a phantom to `directory` unless it is already there, and return the path of its TIFF file.

    Its ground truth is written beside it as an .npz file, which slgbuilder_baseline.py reads.
    """
    path = directory / f"{name.name.lower()}-{seed}.tif"
    if not path.exists():
        # A child process inherits its parent's peak memory use, so this process must not do the rendering.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
            parameters = _create_parameters(name, seed)
            executor.submit(_render_to_file, parameters, path, is_wide_field=name is SpeedPhantom.WIDE_FIELD).result()
    return path


def _create_parameters(name: SpeedPhantom, seed: int) -> PhantomParameters:
    match name:
        case SpeedPhantom.LARGE_CUBE:
            return _create_cube_parameters(512, seed)
        case SpeedPhantom.LARGE_CUBE_ALONG_Z:
            return replace(_create_cube_parameters(512, seed), axis=0)
        case SpeedPhantom.SMALL_CUBE:
            return _create_cube_parameters(128, seed)
        case SpeedPhantom.WIDE_FIELD:
            cube = _create_cube_parameters(300, seed)
            return replace(cube, length_px=_WIDE_FIELD_SIZE_PX, field_px=(300, 320), z_step_px=3, centerline_slope=0.02)
        case SpeedPhantom.SHORT_VESSEL:
            return replace(_create_cube_parameters(200, seed), length_px=400, centerline_slope=0.03)
        case SpeedPhantom.LONG_VESSEL:
            return replace(_create_cube_parameters(200, seed), length_px=4000, centerline_slope=0.03)


def _create_cube_parameters(size_px: int, seed: int) -> PhantomParameters:
    """Return a vessel along x with a valve and clutter, scaled to a cubic stack whose edge is `size_px`."""
    return PhantomParameters(
        seed=seed,
        axis=2,
        radius_px=size_px * 112 / 512,
        wall_px=size_px / 64 + 2,
        length_px=size_px,
        field_px=(size_px, size_px),
        aspect_ratio=1.15,
        lobe_amplitude=0.03,
        thickness_log_std=0.15,
        centerline_slope=0.08,
        valve_position_radii=0,
        dye_pattern=DyePattern.PATCHY,
        gap_count=3,
        loose_tissue_level=0.2,
        fat_cell_count=5,
        debris_count=30,
        deep_transmission=0.4,
        blur_z_px=2,
        photon_count=20,
    )


def _render_to_file(parameters: PhantomParameters, path: Path, *, is_wide_field: bool) -> None:
    phantom = make_phantom(parameters)
    image = _embed_in_wide_field(phantom.image, parameters.seed) if is_wide_field else phantom.image
    np.savez(
        path.with_suffix(".npz"),
        axis=parameters.axis,
        centers_px=phantom.tube.centers,
        radii_px=phantom.tube.radii,
        nominal_radius_px=parameters.radius_px,
        row_spacing_px=1 if parameters.axis == 0 else parameters.z_step_px,
    )
    write_tiff(path, image, phantom.spacing_px, "VesselWall benchmark (synthetic)")


def _embed_in_wide_field(image: Pixels, seed: int) -> Pixels:
    """Pad the 8-bit (z, y, x) `image` along y with background from its outermost rows, and convert it to 12 bits."""
    rng = np.random.default_rng(seed)
    wide_image = np.empty((len(image), _WIDE_FIELD_SIZE_PX, _WIDE_FIELD_SIZE_PX), np.uint16)
    for wide_plane, plane in zip(wide_image, image, strict=True):
        background_values = plane[[0, 1, -2, -1]].ravel()
        wide_plane[:] = rng.choice(background_values, wide_plane.shape)
        wide_plane[_WIDE_FIELD_FIRST_ROW : _WIDE_FIELD_FIRST_ROW + len(plane)] = plane
        wide_plane[:] = _WIDE_FIELD_GAIN * wide_plane + rng.integers(_WIDE_FIELD_GAIN, size=wide_plane.shape)
    return wide_image
