"""The relative errors of the measurements of analytic tubes: `python -m benchmarks.measurement_error`."""

from dataclasses import replace
from itertools import product

import numpy as np

from benchmarks.markdown_table import print_header, print_row
from core.domain.segment import VesselSegment
from core.measurement.end_extension import HALF_SECTION_EXTENSION
from core.measurement.summary import summarize_segment
from core.segmentation.pipeline import find_segment
from core.synthetic.analytic import SHAPES, AnalyticTube

_FWHM_PER_SIGMA = 2.355
_Z_STEPS_PX = (1, 4)
_IMAGING_CONDITIONS = ((5, 3.5), (3, 6), (4, 9))
"""The wall's thickness, and the full width at half maximum of the blur in z. Both are in px."""
_SUFFIXES_BY_COLUMN = {
    "Diameter": ("inner_diameter_um", "outer_diameter_um"),
    "Least, greatest": ("min_diameter_um", "max_diameter_um"),
    "Width in XY": ("width_um",),
    "Thickness": ("thickness_um",),
    "Areas": ("area_um2",),
}
"""A column shows the largest error of the measurements whose names end in one of its suffixes."""


def compute_relative_errors(tube: AnalyticTube, segment: VesselSegment) -> dict[str, float]:
    """Return the absolute relative error of each mean measurement and each volume of `segment`, by name.

    The errors of the volumes are meaningful only if `segment` spans exactly the length of `tube`.
    """
    summary = summarize_segment(segment, HALF_SECTION_EXTENSION)[0]
    true_values = tube.compute_true_measurements()
    ratios = {name: float(summary[f"mean_{name}"]) / value for name, value in true_values.items()}
    for body in ("lumen", "wall"):
        volume_um3 = float(summary[f"{body}_volume_um3"])
        ratios[f"{body}_volume"] = volume_um3 / true_values[f"{body}_area_um2"] / tube.length_px
    return {name: abs(ratio - 1) for name, ratio in ratios.items()}


def segment_rendered_tube(tube: AnalyticTube, z_step_px: int, blur_px: float, seed: int = 0) -> VesselSegment:
    """Render `tube` and segment the image. `blur_px` is the full width at half maximum of the blur in z."""
    return find_segment(tube.render_stack(z_step_px, blur_px / _FWHM_PER_SIGMA, seed=seed))


def _format_max_error(errors_by_tube: list[dict[str, float]], suffixes: tuple[str, ...]) -> str:
    names = [name for name in errors_by_tube[0] if name.endswith(suffixes)]
    max_error = np.max([errors[name] for errors in errors_by_tube for name in names])
    return f"{max_error:.2%}"


def _format_section_errors(errors_by_tube: list[dict[str, float]]) -> list[str]:
    return [_format_max_error(errors_by_tube, suffixes) for suffixes in _SUFFIXES_BY_COLUMN.values()]


def main() -> None:
    cases = list(product(SHAPES.values(), _Z_STEPS_PX))
    print_header(f"Worst of {len(cases)} tubes", *_SUFFIXES_BY_COLUMN, "Volumes")
    errors_by_tube = [compute_relative_errors(tube, tube.create_segment(z_step_px)) for tube, z_step_px in cases]
    print_row("True walls", *_format_section_errors(errors_by_tube), _format_max_error(errors_by_tube, ("volume",)))
    for wall_px, blur_px in _IMAGING_CONDITIONS:
        errors_by_tube = []
        for seed, (shape, z_step_px) in enumerate(cases, 1):
            tube = replace(shape, wall_px=wall_px)
            segment = segment_rendered_tube(tube, z_step_px, blur_px, seed)
            errors_by_tube.append(compute_relative_errors(tube, segment))
        print_row(f"{wall_px} px wall, z blur {blur_px} px", *_format_section_errors(errors_by_tube), "")


if __name__ == "__main__":
    main()
