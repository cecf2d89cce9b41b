from dataclasses import replace

import numpy as np
import pytest

from core.domain.channels import ChannelSelection
from core.domain.checkpoint import Checkpoint
from core.domain.project import Project
from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.domain.stack import Stack
from core.utils.errors import InputError

STACK = Stack(np.zeros((3, 2, 2, 2)), (1, 1, 1), "stack")
CHECKPOINTS = [None, *(Checkpoint(method="tuned", arrays={"transition": np.full(2, value)}) for value in (1.0, 2.0))]


@pytest.mark.parametrize("seed", range(10))
def test_segments_keep_their_id_and_run_through_random_operations(tube, seed):
    rng = np.random.default_rng(seed)
    project = Project(STACK)
    expected = {}
    for step in range(30):
        existing_id = int(rng.choice(list(expected))) if expected else None
        operation = rng.choice(["add", "replace", "remove"]) if expected else "add"
        if operation == "remove":
            project = project.without_segment(existing_id)
            del expected[existing_id]
        else:
            segment_id = existing_id if operation == "replace" else project.network.next_segment_id
            assert (segment_id in expected) == (operation == "replace")
            channels = ChannelSelection((int(rng.integers(3)),))
            config = RunConfig(Settings(smoothness=rng.uniform(1, 5)), channels, CHECKPOINTS[rng.integers(3)])
            segment = tube(3, 4, section_count=2, center_um=(100.0 * step, 0))
            project = project.with_search_result(segment_id, segment, config)
            expected[segment_id] = (segment.origin_um, config)
            assert project.latest_config == config

        assert [segment.id for segment in project.segments] == sorted(expected)
        for segment_id, (origin_um, config) in expected.items():
            segment = project.get_segment(segment_id)
            assert segment.origin_um is origin_um
            assert project.get_run_config(segment.run_id) == config
        assert len(project.runs) == len(expected)
        assert set(project.checkpoints) == {
            config.checkpoint.sha256 for _, config in expected.values() if config.checkpoint
        }


def test_with_search_result_rejects_duplicate_of_another_segment(tube):
    project = Project(STACK).with_search_result(7, tube(3, 4), RunConfig())
    with pytest.raises(InputError, match="vessel 7"):
        project.with_search_result(8, tube(3, 5), RunConfig())


def test_with_search_result_keeps_name_of_replaced_segment(tube):
    project = Project(STACK).with_search_result(1, replace(tube(3, 4), name="trunk"), RunConfig())
    assert project.with_search_result(1, tube(3, 5), RunConfig()).get_segment(1).name == "trunk"


def test_with_segment_rejects_unknown_id(tube):
    with pytest.raises(KeyError):
        Project(STACK).with_segment(tube(3, 4))
