"""Time and memory of `segment` on a 4 GiB stack: `python -m benchmarks.large_stack`.

It needs 8 GB of temporary disk space.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.process_profile import profile_vesselwall
from core.utils.arrays import Pixels

_SHAPE_ZYX = (512, 2048, 2048)
_TUBE_CENTER_ZY = (250, 900)
_CROP_REGION = "150:350,750:1050,:"
"""A region around the tube."""
_MIDWALL_RADIUS_PX = 43
_WALL_PX = 6
_WALL_PHOTONS = 30
_BACKGROUND_PHOTONS = 8
_NOISE_ROW_STRIDE = 997
"""Each plane's noise is a window on one array, this many rows after that of the previous plane."""


def _generate_planes() -> Iterator[Pixels]:
    """Yield the planes of a straight tube along x. A phantom of this size would take too long to render."""
    plane_count, row_count, column_count = _SHAPE_ZYX
    center_z, center_y = _TUBE_CENTER_ZY
    noise = np.random.default_rng(0).poisson(_BACKGROUND_PHOTONS, (2 * row_count, column_count)).astype(np.uint16)
    for z in range(plane_count):
        radii_px = np.hypot(z - center_z, np.arange(row_count) - center_y)
        wall_fractions = (_WALL_PX / 2 + 0.5 - abs(radii_px - _MIDWALL_RADIUS_PX)).clip(0, 1)
        wall = (_WALL_PHOTONS * wall_fractions).astype(np.uint16)
        first_noise_row = z * _NOISE_ROW_STRIDE % row_count
        yield noise[first_noise_row : first_noise_row + row_count] + wall[:, None]


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        stack_path = Path(directory, "stack.tif")
        project_path = Path(directory, "project.h5")
        tifffile.imwrite(stack_path, _generate_planes(), shape=_SHAPE_ZYX, dtype=np.uint16, bigtiff=True)
        for crop_arguments in ((), ("--crop", _CROP_REGION)):
            profile = profile_vesselwall(
                "segment", stack_path, "--voxel-size", "1,1,1", "-o", project_path, "--overwrite", *crop_arguments
            )
            print(f"segment {' '.join(crop_arguments)}: {profile} for {stack_path.stat().st_size / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
