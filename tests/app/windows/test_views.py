"""The 2D views, driven through the main window."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from app.views.scale_bar import round_length_down
from core.domain.project import Project
from core.io.tiff_file import write_tiff
from core.measurement.sections import measure_sections
from tests.app.driver import (
    LEFT,
    click_menu_entry,
    click_point,
    has_both_borders,
    press_keys,
    type_into,
    wait_until_idle,
)

EXPECTED_FIGURE_SCALE = 3


def test_stack_view_click_selects_section_or_sets_seed(qtbot, project_window):
    view = project_window.stack_view
    state = project_window.context.state
    pixel_size_um = 0.5

    _, y_um, x_um = state.selected_segment.origin_um[20]
    click_point(qtbot, view, complex(x_um, y_um))
    assert project_window.context.display.section == pytest.approx(20, abs=1)
    assert not state.is_out_of_date

    qtbot.keyClicks(view.orientation_combo_box, "Y")
    assert view.slider.value() == pytest.approx(x_um / pixel_size_um, abs=1)
    view.slider.setValue(70)
    section = project_window.section_view.slider.value()
    assert state.selected_segment.origin_um[section, 2] == pytest.approx(70 * pixel_size_um, abs=0.26)

    click_point(qtbot, view, complex(3 * pixel_size_um, 2))
    assert project_window.sidebar.settings_panel.fields["seed_zyx"].text() == "2, 3, 70"
    assert "Out of date" in project_window.sidebar.run_panel.summary_label.text()
    press_keys(qtbot, project_window, "Ctrl+Z")
    assert not state.is_out_of_date


def test_stack_view_projects_single_channel_and_composite(qtbot, window, project):
    image = np.concatenate([project.stack.image, project.stack.image[..., ::-1] // 2])
    window.context.state.open(replace(project, stack=replace(project.stack, image=image)))
    view = window.stack_view
    channel_combo_box = view.image_layer.channel_combo_box

    qtbot.keyClicks(channel_combo_box, "2")
    qtbot.keyClick(view.projection_check_box, Qt.Key.Key_Space)
    wait_until_idle(qtbot, window)
    assert np.array_equal(view.image.image, image[1].max(axis=0))
    assert has_both_borders(view)

    qtbot.keyClick(channel_combo_box, Qt.Key.Key_Home)
    qtbot.keyClick(channel_combo_box, Qt.Key.Key_Down)
    wait_until_idle(qtbot, window)
    red, green, _ = np.moveaxis(view.image.image, -1, 0)
    for displayed, channel in zip((red, green), image, strict=True):
        correlation = np.corrcoef(displayed.ravel(), channel.max(axis=0).ravel())[0, 1]
        assert correlation == pytest.approx(1, abs=0.01)


def test_section_view_previews_changed_setting(qtbot, project_window):
    original_segment = project_window.context.state.selected_segment
    preview_curve = project_window.section_view.preview_curve

    type_into(qtbot, project_window.sidebar.settings_panel.fields["min_thickness_um"], "5")
    wait_until_idle(qtbot, project_window)
    inner_radius_um, outer_radius_um = abs(project_window.context.inspection.result.section.borders).mean(axis=1)
    assert outer_radius_um - inner_radius_um == pytest.approx(5, abs=0.2)
    assert len(preview_curve.xData) > 300
    assert project_window.context.state.selected_segment is original_segment
    assert project_window.context.state.is_out_of_date

    qtbot.mouseClick(project_window.sidebar.settings_panel.reset_button, LEFT)
    assert len(preview_curve.xData) == 0
    assert not project_window.context.state.is_out_of_date


@pytest.mark.parametrize("method", ["tuned", "oss"])
def test_polar_view_shows_emissions_rays_and_rbf_centers(qtbot, project_window, method):
    view = project_window.polar_view
    state = project_window.context.state
    state.set_settings(replace(state.draft.settings, method=method, diffusion="off"))
    for action_text in ("Emission map", "Normal lines", "RBF centres"):
        click_menu_entry(qtbot, view.menu, action_text)
    wait_until_idle(qtbot, project_window)

    result = project_window.context.inspection.result
    border_radii_um = abs(state.selected_segment.get_contours(project_window.context.display.section))
    most_likely_radii_um = view.reslice.grid.imag[result.polar_map.argmax(axis=1), 0]
    assert np.median(most_likely_radii_um, axis=1) == pytest.approx(np.median(border_radii_um, axis=1), abs=0.5)
    assert abs(result.section.rbf_centers).mean(axis=1) == pytest.approx(border_radii_um.mean(axis=1), abs=0.5)
    assert view.emission_image.isVisible()
    assert len(view.ray_curve.xData) > len(view.rbf_center_markers.data) > 100


def test_map_view_shows_selected_quantity_and_click_selects_section(qtbot, project_window):
    view = project_window.map_view
    measurements = measure_sections(project_window.context.state.selected_segment)
    project_window.dock_layout.docks[-1].raise_()
    qtbot.waitUntil(lambda: view.image.image is not None)
    assert view.image.image.mean() == pytest.approx(measurements["wall_thickness_um"].mean(), rel=0.02)

    qtbot.keyClick(view.quantity_combo_box, Qt.Key.Key_Down)
    wait_until_idle(qtbot, project_window)
    assert view.image.image.mean() == pytest.approx(measurements["inner_diameter_um"].mean() / 2, rel=0.02)

    click_point(qtbot, view, measurements["distance_um"][20] + 90j)
    assert project_window.context.display.section == pytest.approx(20, abs=1)


def test_views_overlay_reference_from_labels_or_current_segment(
    qtbot, project_window, phantom, set_dialog_path, tmp_path
):
    panel = project_window.sidebar.comparison_panel
    reference_curves = [
        project_window.stack_view.overlay.reference_curve,
        project_window.section_view.reference_curve,
        project_window.polar_view.reference_curve,
        project_window.longitudinal_view.reference_curve,
    ]
    labels_path = tmp_path / "truth.tif"
    write_tiff(labels_path, np.roll(phantom.render_labels(), 4, axis=1), (1, 0.5, 0.5), "test")

    set_dialog_path(labels_path)
    qtbot.mouseClick(panel.file_button, LEFT)
    wait_until_idle(qtbot, project_window)
    assert all(len(curve.xData) > 50 for curve in reference_curves)
    # The mean distance between a circle and a copy that is shifted by 2 µm is 4 / π µm.
    inner_distance_um = float(panel.agreement_label.text().split("Inner: ")[1].split()[0])
    assert inner_distance_um == pytest.approx(4 / np.pi, abs=0.2)

    qtbot.mouseClick(panel.segment_button, LEFT)
    wait_until_idle(qtbot, project_window)
    assert "Inner: 0 µm apart, 100.0% overlap" in panel.agreement_label.text()

    qtbot.mouseClick(panel.stop_button, LEFT)
    wait_until_idle(qtbot, project_window)
    assert not any(len(curve.xData) for curve in reference_curves)


def test_opening_smaller_stack_clears_reference(qtbot, project_window, project):
    qtbot.mouseClick(project_window.sidebar.comparison_panel.segment_button, LEFT)
    wait_until_idle(qtbot, project_window)
    smaller_stack = replace(project.stack, image=project.stack.image[:, :2])
    project_window.context.state.open(Project(smaller_stack))
    assert not project_window.context.comparison.reference


def test_exported_figure_has_correct_scale_bar(qtbot, project_window, set_dialog_path, tmp_path):
    view = project_window.section_view
    figure_path = tmp_path / "figure.png"
    qtbot.wait(20)
    set_dialog_path(figure_path)
    click_menu_entry(qtbot, view.menu, "Save as a figure")
    wait_until_idle(qtbot, project_window)
    click_menu_entry(qtbot, view.menu, "Copy as a figure")
    image = QImage(str(figure_path))
    assert image.size() == QApplication.clipboard().image().size() == view.canvas.size() * EXPECTED_FIGURE_SCALE

    pixels = np.array(image.constBits()).reshape(image.height(), image.width(), 4)
    is_white = pixels[-45:, :, :3].min(axis=-1) == 255
    bar_length_px = is_white.sum(axis=1).max() / EXPECTED_FIGURE_SCALE
    (left_um, right_um), _ = view.plot.vb.viewRange()
    visible_width_um = right_um - left_um
    bar_length_um = bar_length_px * visible_width_um / view.plot.vb.width()
    assert bar_length_um == pytest.approx(round_length_down(visible_width_um / 4), rel=0.02)
