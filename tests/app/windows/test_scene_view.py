"""The 3D view, driven through the main window."""

import os
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication

from app.rendering import colors
from app.rendering.commands import MoveCamera, PickPoint, ResetCamera, ResizeViewport
from tests.app.driver import (
    LEFT,
    capture_pixels,
    click_menu_entry,
    count_pixels,
    has_both_borders,
    wait_until_idle,
)

EXPECTED_FIGURE_SCALE = 3


@pytest.fixture
def window_with_3d(qtbot, create_window, project):
    """A window that has rendered the first frame of `project`."""
    window = create_window(renders_3d=True)
    window.context.state.open(project)
    canvas = window.scene_view.canvas
    qtbot.waitUntil(lambda: "Starting" not in canvas.message, timeout=60_000)
    if "OpenGL" in canvas.message and not os.environ.get("CI"):
        pytest.skip("this computer has no OpenGL")
    wait_until_idle(qtbot, window)
    return window


def rotate_scene(qtbot, canvas):
    qtbot.mousePress(canvas, LEFT, pos=QPoint(50, 50))
    qtbot.mouseMove(canvas, QPoint(90, 80))
    qtbot.mouseRelease(canvas, LEFT, pos=QPoint(90, 80))


def test_scene_view_click_selects_section(qtbot, window_with_3d):
    canvas = window_with_3d.scene_view.canvas
    assert has_both_borders(canvas)
    sections = []
    for direction in (-1, 1):
        offset = QPoint(direction * canvas.width() // 7, 0)
        qtbot.mouseClick(canvas, LEFT, pos=canvas.rect().center() + offset)
        wait_until_idle(qtbot, window_with_3d)
        sections.append(window_with_3d.context.display.section)
    assert abs(sections[0] - sections[1]) > 25


def test_scene_view_controls_change_image_and_figure_is_copied(qtbot, window_with_3d):
    view = window_with_3d.scene_view
    canvas = view.canvas
    action_texts = ("Cut away", "Colour by thickness", "Colour by confidence", "Image as a slice", "Image as a volume")
    interactions = [
        partial(rotate_scene, qtbot, canvas),
        partial(qtbot.keyClick, view.inner_opacity_slider, Qt.Key.Key_PageDown),
        partial(qtbot.keyClick, canvas, "+"),
        *(partial(click_menu_entry, qtbot, view.menu, text) for text in action_texts),
    ]
    for interact in interactions:
        previous_pixels = capture_pixels(canvas)
        interact()
        wait_until_idle(qtbot, window_with_3d)
        assert not canvas.message
        assert (capture_pixels(canvas) != previous_pixels).mean() > 0.01

    click_menu_entry(qtbot, view.menu, "Copy as a figure")
    wait_until_idle(qtbot, window_with_3d)
    assert QApplication.clipboard().image().size() == canvas.size() * EXPECTED_FIGURE_SCALE


def test_scene_view_reports_renderer_crash_and_other_views_remain(qtbot, window_with_3d):
    canvas = window_with_3d.scene_view.canvas
    # Without OpenGL, VTK crashes its process.
    canvas.renderer.process.kill()
    rotate_scene(qtbot, canvas)
    qtbot.waitUntil(lambda: "OpenGL" in canvas.message)
    assert count_pixels(window_with_3d.polar_view, colors.BORDERS[0]) > 100


def test_scene_view_reports_and_logs_exception_in_renderer(qtbot, caplog, window_with_3d):
    canvas = window_with_3d.scene_view.canvas
    canvas.submit(ResetCamera("not a vector"))
    qtbot.waitUntil(lambda: "ValueError" in canvas.message)
    assert "OpenGL" not in canvas.message
    assert "in reset_camera" in caplog.text


def test_scene_view_mirrors_descending_stack(qtbot, window_with_3d, project):
    canvas = window_with_3d.scene_view.canvas
    commands = [ResizeViewport(200, 100), ResetCamera(np.array([0, 0, 1])), MoveCamera(20)]
    ascending = canvas.renderer.render_frame([*commands, PickPoint(70, 50)])

    window_with_3d.context.state.open(replace(project, stack=replace(project.stack, is_z_descending=True)))
    wait_until_idle(qtbot, window_with_3d)
    descending = canvas.renderer.render_frame([*commands[:2], MoveCamera(-20), PickPoint(130, 50)])
    assert np.array_equal(descending.pixels, ascending.pixels[:, ::-1])
    assert descending.picked_point_um == pytest.approx(ascending.picked_point_um)
    # The axes that are drawn stay right-handed, so z has the opposite direction in the mirrored image.
    assert descending.screen_axes == pytest.approx(ascending.screen_axes * [[-1, 1], [-1, 1], [1, -1]])
