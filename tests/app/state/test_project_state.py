from dataclasses import replace

import numpy as np
import pytest

from app.controllers.stack import StackController
from app.state.display_state import DisplayState
from app.state.project_state import ProjectFile, ProjectState
from app.state.snapshot import Snapshot
from core.domain.channels import ChannelSelection
from core.domain.checkpoint import Checkpoint
from core.domain.project import Project
from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.domain.stack import Stack
from core.editing.sections import set_sections_excluded
from tests.factories import make_project

STACK = Stack(np.arange(2, dtype=np.uint8)[:, None, None, None] * np.ones((21, 40, 80), np.uint8), (1, 1, 1), "stack")


@pytest.fixture
def two_segments(tube):
    """Segment 1 was found without a seed on the first channel, and segment 2 with one on the second."""
    project = Project(STACK).with_search_result(1, tube(5, 7), RunConfig())
    config = RunConfig(Settings(seed_zyx=(3, 20, 60), smoothness=2), ChannelSelection((1,)))
    return project.with_search_result(2, tube(5, 7, center_um=(20, 60)), config)


@pytest.fixture
def state(qapp):
    return ProjectState()


def exclude_section(state, section):
    segment = set_sections_excluded(state.selected_segment, slice(section, section + 1), is_excluded=True)
    state.commit_project("excluding", state.project.with_segment(segment))


def test_select_segment_loads_its_run_with_a_seed_inside_it(state, two_segments):
    display = DisplayState(state)
    state.open(two_segments)
    assert (state.selected_segment.id, state.draft, display.pixels.max()) == (2, two_segments.latest_config, 1)
    state.select_segment(1)
    assert state.draft == RunConfig().with_seed((10, 20, 20))
    assert display.pixels.max() == 0
    assert not state.is_out_of_date
    assert not state.is_modified


def test_segments_that_share_a_run_each_get_their_own_seed(state, tube):
    config = RunConfig().with_seed((3, 20, 20))
    state.open(make_project(STACK, tube(5, 7), tube(5, 7, center_um=(20, 60)), config=config))
    assert (state.selected_segment.id, state.draft.settings.seed_zyx) == (2, (10, 20, 60))
    state.select_segment(1)
    assert state.draft == config


def test_undoing_to_saved_project_clears_modified_flag(state, two_segments, tmp_path):
    state.open(two_segments)
    exclude_section(state, 0)
    state.mark_saved(ProjectFile(tmp_path / "a.h5", None))
    state.set_settings(Settings(smoothness=5))
    assert not state.is_modified
    exclude_section(state, 1)
    assert state.is_modified
    state.undo_stack.undo()
    assert not state.is_modified
    state.undo_stack.setIndex(0)
    assert state.is_modified


def test_each_method_keeps_its_checkpoint(state):
    checkpoint = Checkpoint(method="oss-hmm", name="mine")
    state.open(Project(STACK))
    state.set_checkpoint(checkpoint)
    state.set_settings(Settings())
    assert state.draft.checkpoint is None
    state.set_settings(Settings(method="oss-hmm"))
    assert state.draft.checkpoint is checkpoint
    assert state.get_project_to_save().latest_config == state.draft


def test_crop_detaches_file_until_undone(state, tmp_path):
    file = ProjectFile(tmp_path / "a.h5", None)
    state.open(Project(STACK), file)
    StackController(state).crop(((0, 5), (0, 5), (0, 5)))
    assert (state.stack.shape_zyx, state.file, state.is_modified) == ((5, 5, 5), None, True)
    state.undo_stack.undo()
    assert (state.stack, state.file, state.is_modified) == (STACK, file, False)


def test_replaced_segment_releases_its_measurements(state, two_segments):
    state.open(two_segments)
    first, second = state.segments
    first.get_surfaces()
    second.get_surfaces()
    exclude_section(state, 0)
    assert first.cache
    assert not second.cache


@pytest.mark.parametrize("seed", range(8))
def test_undo_and_redo_restore_every_snapshot(state, two_segments, seed):
    rng = np.random.default_rng(seed)
    display = DisplayState(state)
    state.open(two_segments)

    def trim_segment():
        segment = state.selected_segment.select_sections(slice(max(1, len(state.selected_segment) - 2)))
        state.commit_project("trimming", state.project.with_segment(segment))

    def remove_segment():
        project = state.project.without_segment(state.selected_segment.id) if len(state.segments) > 1 else state.project
        state.commit("removing", Snapshot.from_selection(project, project.segments[0].id))

    operations = [
        lambda: exclude_section(state, 0),
        lambda: state.set_settings(replace(state.draft.settings, smoothness=rng.uniform(1, 9))),
        lambda: state.set_channels(ChannelSelection((1 - state.draft.channels.inner[0],))),
        lambda: StackController(state).set_calibration((rng.uniform(1, 2), 1, 1), 1),
        trim_segment,
        remove_segment,
    ]
    snapshots = [state.snapshot]
    for _ in range(15):
        display.set_section(int(rng.integers(21)))
        operations[rng.integers(len(operations))]()
        snapshots.append(state.snapshot)

    for index in rng.integers(len(snapshots), size=20).tolist():
        state.undo_stack.setIndex(index)
        assert state.snapshot is snapshots[index]
        assert 0 <= display.section < len(state.selected_segment)
        assert display.pixels.max() == state.draft.channels.inner[0]
        assert state.is_modified == (snapshots[index].project is not two_segments)
