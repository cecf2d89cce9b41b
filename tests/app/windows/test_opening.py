"""Opening stacks and projects, the questions that this asks, and cropping."""

import threading

import h5py
import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QDialog, QInputDialog

from app.actions import table
from app.dialogs.series_dialog import SeriesDialog
from core.domain.channels import ChannelSelection
from core.io.stack_blocks import read_block
from core.io.stack_file import read_stack
from tests.app.driver import LEFT, close_message_box, open_path, run_action, wait_until_idle

PIXELS_TCZYX = np.random.default_rng(0).integers(1, 4096, size=(3, 2, 12, 16, 18), dtype=np.uint16)
PIXELS_CZYX = PIXELS_TCZYX[0]
PIXELS_ZYX = PIXELS_CZYX[0]


def test_dropped_file_is_opened(qtbot, window, stack_file):
    mime_data = QMimeData()
    mime_data.setUrls([QUrl.fromLocalFile(str(stack_file))])
    for event_type in (QDragEnterEvent, QDropEvent):
        event = event_type(QPointF(50, 50), Qt.DropAction.CopyAction, mime_data, LEFT, Qt.KeyboardModifier.NoModifier)
        QApplication.sendEvent(window, event)
    wait_until_idle(qtbot, window)
    assert window.context.state.stack.name == stack_file.name


@pytest.mark.usefixtures("project_window")
def test_welcome_page_opens_recent_project(qtbot, create_window, tmp_path):
    next_window = create_window()
    recent_list = next_window.welcome_page.recent_list
    qtbot.mouseClick(recent_list.viewport(), LEFT, pos=recent_list.visualItemRect(recent_list.item(0)).center())
    wait_until_idle(qtbot, next_window)
    assert next_window.context.state.file.path == tmp_path / "solved.h5"


def test_unreadable_file_keeps_open_project(qtbot, project_window, tmp_path):
    (tmp_path / "text.tif").write_text("not an image")
    open_path(qtbot, project_window, tmp_path / "text.tif")
    assert "not a TIFF" in close_message_box(project_window)
    assert project_window.context.display.displayed_segment


def test_series_dialog_selects_series_time_and_region(qtbot, monkeypatch, window, tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(PIXELS_ZYX, metadata={"axes": "ZYX", "Name": "overview"})
        file.write(PIXELS_TCZYX, metadata={"axes": "TCZYX", "Name": "valve", "Channel": {"Name": ["CD31", "SMA"]}})

    def fill_dialog(dialog):
        assert "valve" in dialog.series_list.item(1).text()
        assert not dialog.series_list.item(1).icon().isNull()
        qtbot.keyClick(dialog.series_list, Qt.Key.Key_Down)
        dialog.time_spin_box.setValue(3)
        first_x_spin_box, _ = dialog.region_spin_boxes[2]
        first_x_spin_box.setValue(4)
        return QDialog.DialogCode.Accepted

    monkeypatch.setattr(SeriesDialog, "exec", fill_dialog)
    open_path(qtbot, window, tmp_path / "a.ome.tif")
    state = window.context.state
    expected_image = PIXELS_TCZYX[2, ..., 4:]
    assert np.array_equal(state.stack.image, expected_image)

    channel_item = window.sidebar.stack_panel.channel_list.item(1)
    assert channel_item.text() == "2 (SMA)"
    channel_item.setCheckState(Qt.CheckState.Checked)
    qtbot.waitUntil(lambda: state.draft.channels == ChannelSelection((0, 1)))
    assert np.array_equal(window.stack_view.image.image, expected_image[:, 5].sum(0))


def test_unnamed_axes_are_prompted_for(qtbot, monkeypatch, window, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data"] = PIXELS_CZYX

    def fill_dialog(_parent, _title, question):
        assert "2 × 12 × 16 × 18" in question
        return "CZYX", True

    monkeypatch.setattr(QInputDialog, "getText", fill_dialog)
    open_path(qtbot, window, tmp_path / "a.h5")
    assert np.array_equal(window.context.state.stack.image, PIXELS_CZYX)


def test_air_objective_prompts_for_sample_medium(qtbot, monkeypatch, window, tmp_path):
    path = tmp_path / "a.ome.tif"
    tifffile.imwrite(path, PIXELS_ZYX, metadata={"axes": "ZYX"} | {f"PhysicalSize{axis}": 2 for axis in "XYZ"})
    instrument_xml = '<Instrument ID="Instrument:0"><Objective ID="Objective:0" Immersion="Air"/></Instrument>'
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace("<Image ", f"{instrument_xml}<Image "))
    monkeypatch.setattr(QInputDialog, "getItem", lambda _parent, _title, _question, items, *_: (items[0], True))

    open_path(qtbot, window, path)
    assert window.context.state.spacing_um == pytest.approx((2.67, 2, 2))
    assert window.sidebar.stack_panel.z_factor_field.text() == "1.335"


@pytest.mark.parametrize("is_canceled", [False, True], ids=["completed", "canceled"])
def test_stack_is_displayed_while_it_is_read(qtbot, monkeypatch, project_window, tmp_path, is_canceled):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS_ZYX)
    resume_event = threading.Event()
    read_count = 0

    def read_block_with_pause(*arguments):
        """Read the first block at once, and the others after `resume_event` is set."""
        nonlocal read_count
        read_count += 1
        assert read_count == 1 or resume_event.wait(30)
        return read_block(*arguments)

    monkeypatch.setattr("core.io.stack_blocks._TARGET_SLAB_BYTES", 1)
    monkeypatch.setattr("core.io.stack_file.read_block", read_block_with_pause)
    context = project_window.context
    previous_project = context.state.project
    context.display.set_section(10)
    context.opening.open_path(tmp_path / "a.tif")
    qtbot.waitUntil(lambda: context.state.is_loading)
    assert np.array_equal(project_window.stack_view.image.image, PIXELS_ZYX[5])

    if is_canceled:
        qtbot.mouseClick(project_window.sidebar.run_panel.progress.cancel_button, LEFT)
    resume_event.set()
    wait_until_idle(qtbot, project_window)
    expected_pixels = previous_project.stack.image[0] if is_canceled else PIXELS_ZYX
    assert np.array_equal(context.display.pixels, expected_pixels)
    assert (context.state.project is previous_project) == is_canceled
    assert project_window.section_view.slider.value() == (10 if is_canceled else 0)


def test_crop_keeps_visible_region_through_all_planes(qtbot, stack_window, stack):
    stack_window.stack_view.plot.setRange(xRange=(10, 30), yRange=(5, 20), padding=0)
    run_action(qtbot, stack_window, table.CROP)
    cropped_stack = stack_window.context.state.stack
    assert cropped_stack.shape_zyx[0] == stack.shape_zyx[0]
    assert cropped_stack.image.size < 0.5 * stack.image.size
    assert np.array_equal(read_stack(cropped_stack.source).image, cropped_stack.image)
