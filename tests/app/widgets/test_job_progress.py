import pytest

from app.widgets.job_progress import format_remaining_time


@pytest.mark.parametrize(
    ("fraction", "elapsed_s", "expected_text"),
    [(0.01, 9, ""), (0.25, 2, "about 6 s left"), (0.25, 16, "about 50 s left"), (0.1, 20, "about 3 min left")],
)
def test_format_remaining_time_rounds_estimate(fraction, elapsed_s, expected_text):
    assert format_remaining_time(fraction, elapsed_s) == expected_text
