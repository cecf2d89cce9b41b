# /// script
# requires-python = ">=3.14"
# dependencies = ["numpy", "scipy", "slgbuilder==0.2.1", "thinhpf==0.1.2", "tifffile"]
# ///
"""Times slgbuilder's coupled optimal surfaces: `uv run --script benchmarks/slgbuilder_baseline.py STACK.tif`.

The stack is one of `benchmarks.speed_phantoms`, with its ground truth beside it. The script runs in a separate
environment, because thinhpf's license is for academic use only.
"""

import json
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, map_coordinates
from slgbuilder import GraphObject, HPFBuilder

type _Array = NDArray[Any]

_RAY_COUNT = 45
_MIN_RADIUS_RATIO = 0.55
"""The rays start at this multiple of the nominal radius."""
_MAX_RADIUS_RATIO = 1.15
"""The rays end at this multiple of the largest true radius."""
_GRADIENT_SIGMA_PX = 1.5
_COST_SCALE = 100
"""The solver takes integer costs."""
_MIN_THICKNESS_PX = 2
_MAX_THICKNESS_PX = 20


def _compute_edge_costs(image: _Array, ground_truth: Mapping[str, _Array], radii_px: _Array) -> list[_Array]:
    """Return the (radius, section, ray) costs of the inner and the outer border, on rays from the true centerline."""
    directions = np.exp(2j * np.pi * np.arange(_RAY_COUNT) / _RAY_COUNT)
    points_px = ground_truth["centers_px"][:, None] + radii_px[:, None, None] * directions
    sections = np.moveaxis(image, int(ground_truth["axis"]), 0)
    section_indices = np.arange(len(sections))[:, None]
    coordinates = np.broadcast_arrays(section_indices, points_px.imag / ground_truth["row_spacing_px"], points_px.real)
    intensities = map_coordinates(sections, coordinates, np.float32, order=1, mode="nearest")
    gradient = gaussian_filter1d(intensities, _GRADIENT_SIGMA_PX, axis=0, order=1)
    max_gradient = abs(gradient).max()
    costs = (max_gradient - gradient, max_gradient + gradient)
    return [np.rint(_COST_SCALE * cost).astype(np.int32) for cost in costs]


def _solve_surfaces(costs: list[_Array], nominal_radius_px: float) -> tuple[_Array, float]:
    """Return the (border, section, ray) radius indices, and the seconds for building and solving the graph."""
    start_s = time.perf_counter()
    builder = HPFBuilder(jit_build=False)
    inner, outer = map(GraphObject, costs)
    builder.add_objects([inner, outer])
    builder.add_layered_boundary_cost()
    # The limits of a border's radial step between adjacent sections, and between adjacent rays.
    max_steps_px = [1, round(nominal_radius_px / 20) + 1]
    builder.add_layered_smoothness(delta=np.array([max_steps_px] * 2), wrap=np.array([[False, True]] * 2))
    builder.add_layered_containment(outer, inner, min_margin=_MIN_THICKNESS_PX, max_margin=_MAX_THICKNESS_PX)
    builder.solve()
    duration_s = time.perf_counter() - start_s
    interior_counts = np.array([np.count_nonzero(builder.get_labels(border), 0) for border in (inner, outer)])
    return interior_counts - 1, duration_s


def main() -> None:
    stack_path = Path(sys.argv[1])
    ground_truth = np.load(stack_path.with_suffix(".npz"))
    nominal_radius_px = float(ground_truth["nominal_radius_px"])
    true_radii_px = ground_truth["radii_px"]
    radii_px = np.arange(_MIN_RADIUS_RATIO * nominal_radius_px, _MAX_RADIUS_RATIO * true_radii_px.max())
    costs = _compute_edge_costs(tifffile.imread(stack_path), ground_truth, radii_px)
    radius_indices, duration_s = _solve_surfaces(costs, nominal_radius_px)
    angle_indices = np.rint(np.arange(_RAY_COUNT) * true_radii_px.shape[-1] / _RAY_COUNT).astype(int)
    errors_px = abs(radii_px[0] + radius_indices - true_radii_px[..., angle_indices])
    print(json.dumps({"duration_s": duration_s, "error_px": float(errors_px.mean())}))


if __name__ == "__main__":
    main()
