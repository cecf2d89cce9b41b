import pytest

from core.io.table_file import write_csv


@pytest.mark.parametrize(
    ("heading", "cell", "expected_text"),
    [
        ("group", "control", "group\r\ncontrol\r\n"),
        ("group", "Gefäß µ", "\ufeffgroup\r\nGefäß µ\r\n"),
        ("µm", 1.5, "\ufeffµm\r\n1.5\r\n"),
        ("file", "a\udce4", "file\r\na?\r\n"),
    ],
)
def test_write_csv_adds_byte_order_mark_only_for_non_ascii_text(tmp_path, heading, cell, expected_text):
    write_csv(tmp_path / "a.csv", [heading], [[cell]])
    assert (tmp_path / "a.csv").read_bytes() == expected_text.encode()
