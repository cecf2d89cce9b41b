"""Writes the study's eight phantom subjects, with labels: `python -m benchmarks.study_phantoms DIR`."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from core.io.tiff_file import write_tiff
from core.synthetic.parameters import DyePattern, PhantomParameters, sample_phantom_parameters
from core.synthetic.phantom import make_phantom

_SUBJECT_COUNT = 8
_SECTION_COUNT = 16
_Z_STEP_PX = 3
_SEED_OFFSET = 500
_SOFTWARE_TAG = "VesselWall phantom (synthetic)"


def sample_subject_parameters(subject_number: int) -> PhantomParameters:
    """Return a vessel along z of the size that the paper has, with a valve and gaps in its dye."""
    rng = np.random.default_rng(subject_number)
    return replace(
        sample_phantom_parameters(_SEED_OFFSET + subject_number, (70, 120)),
        axis=0,
        wall_px=rng.uniform(8, 12),
        length_px=_Z_STEP_PX * _SECTION_COUNT,
        z_step_px=_Z_STEP_PX,
        aspect_ratio=rng.uniform(1, 1.3),
        thickness_log_std=0.12,
        valve_position_radii=rng.uniform(0, 0.6),
        dye_pattern=DyePattern.PATCHY,
        gap_count=3,
        deep_transmission=1,
        photon_count=rng.uniform(4, 20),
    )


def main() -> None:
    output_directory = Path(sys.argv[1])
    output_directory.mkdir(parents=True, exist_ok=True)
    for subject_number in range(1, _SUBJECT_COUNT + 1):
        phantom = make_phantom(sample_subject_parameters(subject_number))
        stem = f"subject{subject_number}"
        write_tiff(output_directory / f"{stem}.tif", phantom.image, phantom.spacing_px, _SOFTWARE_TAG)
        write_tiff(output_directory / f"{stem}.labels.tif", phantom.render_labels(), phantom.spacing_px, _SOFTWARE_TAG)


if __name__ == "__main__":
    main()
