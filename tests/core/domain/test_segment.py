import pickle
from dataclasses import replace

from core.domain.segment import cache_on_segment


def test_cache_on_segment_computes_once_per_segment_and_argument(tube):
    calls = []

    @cache_on_segment
    def scale_length(segment, factor):
        calls.append(factor)
        return factor * len(segment)

    segments = [tube(3, 4, section_count=count) for count in range(1, 11)]
    for _ in range(2):
        assert [scale_length(segment, 2) for segment in segments] == list(range(2, 22, 2))
    assert len(calls) == len(segments)
    assert scale_length(segments[0], 3) == 3


def test_cache_is_neither_pickled_nor_inherited_by_edited_segment(tube):
    segment = tube(3, 4)
    segment.get_surfaces()
    assert segment.cache
    assert not pickle.loads(pickle.dumps(segment)).cache
    assert not replace(segment, is_closed=False).cache
