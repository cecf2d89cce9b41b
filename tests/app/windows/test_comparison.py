import numpy as np
import pytest

from app.actions import table
from core.domain.stack import Stack
from core.io.project_file import save_project
from core.io.tiff_file import write_tiff
from core.meshing.voxelization import voxelize_segments
from tests.app.driver import open_path, run_action, wait_until_idle
from tests.factories import make_project


@pytest.mark.parametrize("reference_name", ["labels.tif", "swapped.h5"])
def test_comparison_uses_reference_of_selected_vessel(qtbot, window, tube, set_dialog_path, tmp_path, reference_name):
    stack = Stack(np.zeros((1, 6, 40, 70), np.uint8), (1, 1, 1), "a.tif")
    segments = [tube(11, 14, section_count=6), tube(6, 9, section_count=6, center_um=(20, 55))]
    save_project(make_project(stack, *segments), tmp_path / "a.h5")
    save_project(make_project(stack, *segments[::-1]), tmp_path / "swapped.h5")
    write_tiff(tmp_path / "labels.tif", voxelize_segments(segments, stack.shape_zyx, (1, 1, 1)), (1, 1, 1), "test")
    open_path(qtbot, window, tmp_path / "a.h5")
    set_dialog_path(tmp_path / reference_name)
    run_action(qtbot, window, table.COMPARE_WITH_FILE)

    for segment_id in (1, 2):
        window.context.state.select_segment(segment_id)
        wait_until_idle(qtbot, window)
        assert window.sidebar.comparison_panel.agreement_label.text().count("100.0% overlap") == 2
