import pytest

from core.utils.formatting import format_number


@pytest.mark.parametrize(
    ("value", "digits", "expected"),
    [(252.64, 4, "252.6"), (79_061.2, 4, "79 061"), (9999.7, 4, "10 000"), (99.7, 2, "100"), (-99.7, 2, "-100")],
)
def test_format_number_gives_large_value_no_exponent(value, digits, expected):
    assert format_number(value, digits).split() == expected.split()
