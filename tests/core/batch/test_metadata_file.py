import numpy as np
import pytest

from core.batch.metadata_file import load_metadata_table, read_metadata_table, save_metadata_table, write_metadata_table
from core.batch.metadata_table import MetadataTable
from core.batch.output_directory import BatchOutputDirectory
from core.utils.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "stack,animal,pressure\na,007,1.5\n",
        "\ufeffStack ; animal;pressure;\r\n\r\na; 007 ;1,5;\r\n;;;\r\n",
        "Mice of May,,\nanimal,file,pressure\n007,a,1.5",
        'stack\tanimal\tpressure\r"a"\t"007"\t1,50\r',
        'stack, animal, pressure\n"a" , "007" , "1,5" \n',
        "File\nstack,animal,pressure\na,007,1.5",
        "File,,\nfile,animal,pressure\na,007,1.5",
        "File,mice.xlsx,May\nDate,3 May,\nfile,animal,pressure\na,007,1.5",
        "File, animal, and pressure of May\nstack;animal;pressure\na;007;1,5",
        'File;May\n"Lymph" study\nanimal;stack;pressure\n007;a;1,5',
        "stack,animal,pressure\nstack,008,2\nfile,009,3\nstack,animal,pressure\na,007,1.5",
    ],
)
def test_read_metadata_table_accepts_spreadsheet_dialects(tmp_path, text):
    (tmp_path / "a.csv").write_text(text, newline="")
    assert read_metadata_table(tmp_path / "a.csv").get_typed_cells(["a"]) == {"animal": "007", "pressure": 1.5}


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"animal\nx", "headed stack"),
        (b"stack,p\na,1,5", "Row 2"),
        (b"stack,p\na,1\na,2", "Row 3"),
        (b"stack,p,p\na,1,2", "two columns"),
        (b"stack,p\n,1", "names no stack"),
        (b"stack,p\na,5 \xb5m", "UTF-8"),
        (b"stack;p\na;1.250\nb;980", "Row 2 .* 1.250 under p"),
        (b"stack;id;p\na;1.2;980\nb;1.3;1.250", "Row 3 .* 1.250 under p"),
        (b"stack\tp\na\t1,250\nb\t980", "Row 2 .* 1,250 under p"),
        (b'stack,p\na,"1,250"\nb,980', "Row 2 .* 1,250 under p"),
        (b"stack;p\na;1.250\nb;0.5\nc;0,5", "Row 2 .* 1.250 under p"),
        (b"stack,p\na,(0.25)", "Row 2 .* under p.* negative"),
        (b'Title\nstack,group\na,"control\nb,treated\n', 'Row 3 .* quote .*a,"control'),
        (b'stack,group\na,"control\nb,"treated"\n', "Row 2 .* quote"),
        (b'stack,group,p\na,control,1\nb,",2\nc,",3\n', "Row 3 .* quote"),
        (b"stack,p,group\na,3,5,\nb,4,", "Row 2 .* 3,5 under p"),
        (b"stack,p,notes\na,4\nb,3,5", "Row 3 .* 3,5 under p"),
        (b"stack,p,group,notes\na,3,5,control\nb,4,treated", "Row 2 .* 3,5 under p"),
        (b"File,May\nfile,group\na,control", "row 1, with File, or row 2"),
    ],
)
def test_read_metadata_table_rejects_ambiguous_file(tmp_path, content, expected_message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=expected_message):
        read_metadata_table(tmp_path / "a.csv")


@pytest.mark.parametrize("seed", range(30))
def test_write_metadata_table_round_trips_special_characters(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def generate_text():
        characters = rng.choice(list('=-+@",;.é血 0017ax'), rng.integers(1, 6))
        return "".join(characters).strip() or "b"

    column_names = tuple(dict.fromkeys(generate_text() for _ in range(3)))
    rows = {generate_text(): {name: generate_text() for name in column_names} for _ in range(4)}
    table = MetadataTable(column_names, rows)
    write_metadata_table(tmp_path / "a.csv", table)
    assert read_metadata_table(tmp_path / "a.csv") == table


@pytest.mark.parametrize(
    ("text", "expected_cells"),
    [
        ("stack;p\na;1.250\nb;980,5", [1250, 980.5]),
        ("stack;p;weight\na;1.250;24,5\nb;980;22", [1250, 980]),
        ("stack;p\na;1.250\nb;0.125", [1.25, 0.125]),
        ("stack;p\na;1,250\nb;980", [1.25, 980]),
        ("stack;p\na;1.250,5\nb;-1,5E-03", [1250.5, -0.0015]),
        ("stack;p\na;1'250\nb;,5", [1250, 0.5]),
        ("stack;p\na;1.5.2026\nb;1,2,3", ["1.5.2026", "1,2,3"]),
        ("stack,p\na,1.250\nb,980", [1.25, 980]),
        ('stack,p\na,"1,2"\nb,"1,2,3"', ["1,2", "1,2,3"]),
        ('stack,p,weight\na,"1,2",24.5\nb,3,22', ["1,2", 3]),
        ("stack,p\na,(0.5)\nb,leaky", ["(0.5)", "leaky"]),
        ('stack,p\na,"1,250"\nb,0.5', [1250, 0.5]),
        ("stack,p\na,\uff13\uff0e\uff15\nb,4", [3.5, 4]),
        ("stack,p\na,wild\xa0type\nb,wild type", ["wild type", "wild type"]),
        ('stack,p\na,"leaky,\nredone"\nb,5" tube', ["leaky,\nredone", '5" tube']),
        ("stack,cage,p,notes\na,7,3,leaky\nb,8,5\nEnd", [3, 5]),
    ],
)
def test_read_metadata_table_reads_unambiguous_cells(tmp_path, text, expected_cells):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    table = read_metadata_table(tmp_path / "a.csv")
    assert [table.get_typed_cells([key])["p"] for key in "ab"] == expected_cells


def test_load_metadata_table_preserves_typed_text(tmp_path):
    output_directory = BatchOutputDirectory(tmp_path)
    table = MetadataTable(("p",), {"a": {"p": "1,250"}, "b": {"p": "(0.5)"}})
    save_metadata_table(output_directory, table)
    assert load_metadata_table(output_directory) == table


def import_columns(path, text):
    """Write `text` to `path`, merge it into the batch beside it, and return the batch's table."""
    path.write_text(text)
    output_directory = BatchOutputDirectory(path.parent / "results")
    output_directory.state_directory.mkdir(parents=True, exist_ok=True)
    save_metadata_table(output_directory, load_metadata_table(output_directory).merge(read_metadata_table(path)))
    return load_metadata_table(output_directory)


@pytest.mark.parametrize(
    "edited_text",
    [
        "stack,group,p\na,,2\nb,treated,3",
        "stack,group,p\na,,\nb,control,3",
        "stack,group,p\nb,treated,3",
        "stack,Group\na,control\nb,treated",
        "file,group,p\nday1/a.tif,treated,2",
    ],
)
def test_import_of_edited_file_leaves_no_stale_cell(tmp_path, edited_text):
    import_columns(tmp_path / "a.csv", "stack,group,p\na,control,2\nb,treated,3")
    table = import_columns(tmp_path / "a.csv", edited_text)
    expected_table = MetadataTable().merge(read_metadata_table(tmp_path / "a.csv"))
    assert (table.column_names, table.rows) == (expected_table.column_names, expected_table.rows)


def test_import_of_another_file_replaces_only_its_own_cells(tmp_path):
    import_columns(tmp_path / "a.csv", "stack,group,p\na,control,2\nb.tif,control,3\nc,control,4\nc.5,control,5")
    table = import_columns(tmp_path / "b.csv", "stack,group\nA.tif,treated\nb,\nc.6,treated")
    assert table.rows == {
        "A.tif": {"group": "treated"},
        "c.6": {"group": "treated"},
        "a": {"p": "2"},
        "b.tif": {"p": "3"},
        "c": {"group": "control", "p": "4"},
        "c.5": {"group": "control", "p": "5"},
    }


def test_import_keeps_edited_cell_of_removed_row(tmp_path):
    table = import_columns(tmp_path / "a.csv", "stack,group,p\na,control,2")
    edited_table = table.merge(MetadataTable(table.column_names, {"a": {"p": "9"}}))
    save_metadata_table(BatchOutputDirectory(tmp_path / "results"), edited_table)
    assert import_columns(tmp_path / "a.csv", "stack,group,p").rows == {"a": {"p": "9"}}


def test_ascii_metadata_file_has_byte_order_mark_so_that_excel_saves_utf8(tmp_path):
    (tmp_path / "in.csv").write_text("stack,animal\na,m07\n")
    write_metadata_table(tmp_path / "out.csv", read_metadata_table(tmp_path / "in.csv"))
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbfstack")
