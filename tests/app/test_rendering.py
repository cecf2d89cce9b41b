"""The commands and colors of the 3D view. None of these tests needs OpenGL."""

import subprocess
import sys
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from app.rendering import colors
from app.rendering.commands import MoveCamera, PickPoint, ResetCamera, ResizeViewport, SetWallStyle, sort_commands
from app.rendering.modes import WallColoring
from app.rendering.wall_colors import compute_wall_colors

# Machado, Oliveira and Fernandes 2009, for linear RGB.
COLOR_BLINDNESS_MATRICES = {
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
}
GAMMA = 2.2


def test_sort_commands_orders_by_phase():
    expected = [
        SetWallStyle(1, 1, is_clipped=False),
        ResizeViewport(10, 10),
        ResetCamera(np.ones(3)),
        MoveCamera(),
        PickPoint(1, 1),
    ]
    assert sort_commands(reversed(expected)) == expected


def test_move_camera_combine_adds_angles_and_multiplies_zoom():
    assert MoveCamera(10, 1, 2).combine(MoveCamera(-4, 2, 1.5)) == MoveCamera(6, 3, 3)


def test_renderer_client_does_not_import_vtk():
    script = "import sys, app.rendering.renderer; sys.exit('vtkmodules' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_compute_wall_colors_maps_confidence_to_color_table(project):
    [segment] = project.segments
    confidence = np.zeros_like(segment.confidence)
    confidence[1] = 0.5
    confidence[2] = 1
    color_table = np.diag([255, 255, 255]).astype(np.uint8)
    wall_colors = compute_wall_colors(replace(segment, confidence=confidence), WallColoring.CONFIDENCE, color_table)
    assert wall_colors.value_range == (0, 1)
    assert (wall_colors.vertex_colors[:3] == color_table[:, None, None]).all()
    assert compute_wall_colors(segment, WallColoring.PLAIN, color_table) is None


@pytest.mark.parametrize("deficiency", COLOR_BLINDNESS_MATRICES)
def test_overlay_colors_differ_with_red_green_color_blindness(deficiency):
    linear_colors = (np.array([*colors.BORDERS, colors.REFERENCE, colors.HANDLE]) / 255) ** GAMMA
    matrix = np.array(COLOR_BLINDNESS_MATRICES[deficiency])
    perceived_colors = (linear_colors @ matrix.T).clip(0, 1) ** (1 / GAMMA)
    distances = [np.linalg.norm(first - second) for first, second in combinations(perceived_colors, 2)]
    assert min(distances) > 0.4
