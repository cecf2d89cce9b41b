import errno
import os
import stat
from unittest.mock import Mock

import pytest

from core.io.atomic import FileTransaction, write_atomically
from core.utils.errors import OutputError


def write_text(path, text):
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text)


def read_directory(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}


def test_write_atomically_leaves_directory_mode_to_system(tmp_path):
    tmp_path.chmod(0o555)
    if not os.access(tmp_path, os.W_OK):
        pytest.skip("Only Windows and root may write to a directory of mode 0555")
    write_text(tmp_path / "a", "new")
    assert read_directory(tmp_path) == {"a": "new"}


def test_write_atomically_does_not_need_chmod(tmp_path, monkeypatch):
    (tmp_path / "a").write_text("old")
    monkeypatch.setattr(os, "chmod", Mock(side_effect=OSError(errno.ENOTSUP, "")))
    write_text(tmp_path / "a", "new")
    assert read_directory(tmp_path) == {"a": "new"}


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot open a directory")
def test_write_atomically_syncs_directory_after_rename_and_tolerates_refusal(tmp_path, monkeypatch):
    synced_contents = []

    def refuse_directory(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            synced_contents.append(read_directory(tmp_path))
            raise OSError(errno.EINVAL, "")

    monkeypatch.setattr(os, "fsync", refuse_directory)
    write_text(tmp_path / "a", "new")
    assert synced_contents == [{"a": "new"}]


@pytest.mark.parametrize("has_hard_links", [True, False])
@pytest.mark.parametrize("locked_name", ["first", "stale", "last"])
def test_transaction_restores_all_files_if_one_is_locked(tmp_path, monkeypatch, locked_name, has_hard_links):
    old_contents = {name: f"old {name}" for name in ("first", "stale", "last")}
    for name, text in old_contents.items():
        (tmp_path / name).write_text(text)
    original_replace = os.replace

    def replace_unless_locked(source, destination):
        if tmp_path / locked_name in (source, destination):
            raise OSError(errno.EACCES, "")
        original_replace(source, destination)

    monkeypatch.setattr(os, "replace", replace_unless_locked)
    if not has_hard_links:
        monkeypatch.setattr(os, "link", Mock(side_effect=OSError(errno.EPERM, "")))
    with FileTransaction() as transaction:
        transaction.remove(tmp_path / "stale")
        for name in ("first", "new/directory/file", "last"):
            with transaction.write(tmp_path / name) as temporary_path:
                temporary_path.write_text("new")
        with pytest.raises(OutputError, match=f"{locked_name}: Permission denied"):
            transaction.commit()
    assert read_directory(tmp_path) == old_contents
