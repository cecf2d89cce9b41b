from time import monotonic

import pytest
import torch

from core.training.example_stream import RingBuffer, StreamParameters, open_example_stream


def test_ring_buffer_samples_only_latest_examples():
    torch.manual_seed(0)
    buffer = RingBuffer(5 * 12, "cpu")
    for start, expected in [(1, {1, 2, 3}), (4, {2, 3, 4, 5, 6}), (7, {5, 6, 7, 8, 9})]:
        values = torch.arange(start, start + 3)
        buffer.add_examples([values, values[:, None].expand(-1, 2).bfloat16()])
        sampled_values, sampled_rows = buffer.sample_batch(200)
        assert set(sampled_values.tolist()) == expected
        assert (sampled_rows == sampled_values[:, None]).all()


def generate_seed_examples(seeds):
    if 102 in seeds:
        raise ValueError("invalid phantom")
    return [torch.tensor(seeds)]


@pytest.mark.slow
def test_example_stream_refills_buffer_and_skips_failed_task(caplog, monkeypatch):
    monkeypatch.setattr("os.environ", {})
    parameters = StreamParameters(worker_count=1, buffer_byte_count=10**6, seeds_per_task=2, worker_niceness=0)
    seen = set()
    deadline_s = monotonic() + 100
    with open_example_stream(generate_seed_examples, 100, "cpu", parameters) as stream:
        while 130 not in seen and monotonic() < deadline_s:
            seen.update(stream.sample_batch(4)[0].tolist())
    assert min(seen) == 100
    assert 130 in seen
    assert not seen & {102, 103}
    assert "range(102, 104): ValueError('invalid phantom')" in caplog.text
