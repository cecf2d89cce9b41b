"""Neither the stage cache nor the thread count changes a result."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.nn.unet import UNet
from core.segmentation.pipeline import find_segment
from core.utils import parallel
from core.utils.parallel import _THREAD_NAME_PREFIX, map_parallel
from core.utils.stage_cache import StageCache


@pytest.mark.parametrize(
    ("settings", "needs_inference"),
    [({"smoothness": 3}, False), ({"max_thickness_um": 2.3}, False), ({"axis": "x"}, True)],
)
@pytest.mark.slow
def test_cached_search_equals_uncached_search(monkeypatch, stack, settings, needs_inference):
    cache = StageCache()
    changed_config = RunConfig(Settings(**settings))
    original = find_segment(stack, cache=cache)
    uncached = find_segment(stack, changed_config)

    called_networks = []
    forward = UNet.forward

    def record_forward(network, inputs):
        called_networks.append(network)
        return forward(network, inputs)

    monkeypatch.setattr(UNet, "forward", record_forward)
    cached = find_segment(stack, changed_config, cache=cache)
    assert np.array_equal(cached.points_um, uncached.points_um)
    assert not np.array_equal(cached.points_um, original.points_um)
    assert bool(called_networks) == needs_inference


def test_cache_is_invalidated_by_another_image(stack):
    cache = StageCache()
    original = find_segment(stack, cache=cache)
    mirrored = find_segment(replace(stack, image=stack.image[:, :, ::-1]), cache=cache)
    height_um = (stack.shape_zyx[1] - 1) * 0.5
    assert mirrored.origin_um[:, 1].mean() == pytest.approx(height_um - original.origin_um[:, 1].mean(), abs=0.2)


def test_thread_pool_gives_single_threaded_result(monkeypatch, stack, project):
    with ThreadPoolExecutor(3, _THREAD_NAME_PREFIX) as pool:
        monkeypatch.setattr(parallel, "_get_executor", lambda: (pool, 3))
        assert np.array_equal(find_segment(stack).points_um, project.segments[0].points_um)
        nested_sums = map_parallel(lambda count: sum(map_parallel(abs, range(count))), range(6))
        assert list(nested_sums) == [0, 0, 1, 3, 6, 10]


def test_stage_that_outlives_its_search_is_not_reused():
    cache = StageCache()
    first_image = np.zeros(1)
    second_image = np.ones(1)

    def compute_while_next_search_begins():
        cache.begin_search(second_image)
        return "first result"

    cache.begin_search(first_image)
    assert cache.get_or_compute(compute_while_next_search_begins, "rays") == "first result"
    assert cache.get_or_compute(lambda: "second result", "rays") == "second result"
