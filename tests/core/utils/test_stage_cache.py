import weakref
from unittest.mock import Mock

import numpy as np
import pytest

from core.utils.stage_cache import StageCache


def test_arrays_with_equal_bytes_differ_by_shape_and_dtype():
    cache = StageCache()
    arrays = [np.zeros((2, 3)), np.zeros((3, 2)), np.zeros((2, 3), np.int64)]
    results = [cache.get_or_compute(object, array) for array in arrays]
    assert len(set(results)) == len(arrays)


@pytest.mark.parametrize("seed", range(10))
def test_get_or_compute_reuses_exactly_the_results_of_current_and_previous_search(seed):
    rng = np.random.default_rng(seed)
    cache = StageCache()
    # The images are equal, so only their identity distinguishes them.
    images = [np.zeros(3), np.zeros(3)]
    previous_context, previous_results = None, {}
    for _ in range(40):
        image_index, channel = context = tuple(rng.choice(2, 2, p=[0.85, 0.15]).tolist())
        cache.begin_search(images[image_index], channel)
        reusable_results = previous_results if context == previous_context else {}
        results = {}
        for stage in rng.integers(6, size=rng.integers(8)).tolist():
            compute = Mock(return_value=object())
            expected = results.setdefault(stage, reusable_results.get(stage, compute.return_value))
            assert cache.get_or_compute(compute, "stage", np.full(4, stage)) is expected
            assert compute.call_count == (expected is compute.return_value)
        previous_context, previous_results = context, results


@pytest.mark.parametrize("seed", range(10))
def test_get_or_compute_compares_arrays_by_exact_values(seed):
    rng = np.random.default_rng(seed)
    cache = StageCache()
    array = rng.normal(size=(50, 40))
    result = cache.get_or_compute(object, array)
    assert cache.get_or_compute(object, np.asfortranarray(array)) is result
    index = tuple(rng.integers(array.shape))
    array[index] = np.nextafter(array[index], np.inf)
    assert cache.get_or_compute(object, array) is not result


@pytest.mark.parametrize(
    ("first_inputs", "second_inputs"),
    [
        pytest.param([np.zeros(2), np.zeros(3)], [np.zeros(3), np.zeros(2)], id="array-boundary"),
        pytest.param([1, 23], [12, 3], id="argument-boundary"),
        pytest.param([1, 2], [2, 1], id="order"),
        pytest.param([None], ["None"], id="type"),
    ],
)
def test_get_or_compute_distinguishes_similar_inputs(first_inputs, second_inputs):
    cache = StageCache()
    assert cache.get_or_compute(object, *first_inputs) is not cache.get_or_compute(object, *second_inputs)


def test_get_or_compute_caches_nothing_after_exception():
    cache = StageCache()
    compute = Mock(side_effect=[MemoryError, "result"])
    with pytest.raises(MemoryError):
        cache.get_or_compute(compute, "stage")
    assert cache.get_or_compute(compute, "stage") == "result"


def test_begin_search_holds_no_strong_reference_to_image():
    cache = StageCache()
    image = np.zeros(3)
    reference = weakref.ref(image)
    cache.begin_search(image)
    del image
    assert reference() is None
