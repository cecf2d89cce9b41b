"""Atomic file writes: after a crash or a full disk, a file has either its previous or its new content, complete."""

import errno
import os
import secrets
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from core.utils.errors import OutputError

_TEMPORARY_NAME_TEMPLATE = ".vesselwall-{}.part"
_MAX_TEMPORARY_FILE_AGE_S = 24 * 3600

type FileSignature = tuple[int, ...]
"""A value that changes whenever a file is written or replaced."""


def get_file_signature(path: Path) -> FileSignature | None:
    """Return the modification time, size and inode of `path`, or None if it is missing or inaccessible."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


@contextmanager
def write_atomically(path: Path, before_replace: Callable[[], None] = lambda: None) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` unless the block or `before_replace` raises.

    Missing parent directories are created, and an existing file's permissions are kept. An `OSError`, including one
    from the block, becomes an `OutputError`.
    """
    with FileTransaction() as transaction:
        with transaction.write(path) as temporary_path:
            yield temporary_path
        with _convert_os_errors(path):
            before_replace()
        transaction.commit()


@dataclass(frozen=True)
class _Change:
    path: Path
    """As the caller named it, for messages."""
    target_path: Path
    temporary_path: Path | None
    """The new content. None removes the file."""


class FileTransaction:
    """Writes and removals that all take effect in `commit` or, on an error, not at all.

    It is a context manager, whose exit deletes its temporary files and the directories that it created in vain.
    """

    def __init__(self) -> None:
        self._changes: list[_Change] = []
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @contextmanager
    def write(self, path: Path) -> Iterator[Path]:
        """Yield a temporary path to write, which `commit` renames to `path`, as `write_atomically` describes."""
        check_replaceable(path)
        target_path = path.resolve()
        with _convert_os_errors(path):
            self._create_directory(target_path.parent)
            _remove_stale_temporary_files(target_path.parent)
            temporary_path = self._reserve_temporary_path(target_path)
            temporary_path.touch(exist_ok=False)
            # The file may be new, and some file systems, such as SMB shares, do not support chmod.
            with suppress(OSError):
                shutil.copymode(target_path, temporary_path)
            yield temporary_path
            with temporary_path.open("rb+") as file:
                os.fsync(file.fileno())
        self._changes.append(_Change(path, target_path, temporary_path))

    def remove(self, path: Path) -> None:
        """Make `commit` delete the file `path`. Of a symbolic link, only the link is deleted."""
        check_replaceable(path)
        self._changes.append(_Change(path, path, None))

    def commit(self) -> None:
        """Apply the changes. If one fails, as it does for a locked file on Windows, undo those before it."""
        with ExitStack() as rollback:
            for change in self._changes:
                # On the stack, this converts an error of the change and of its inverse.
                rollback.enter_context(_convert_os_errors(change.path))
                self._apply_change(change, rollback)
            rollback.pop_all()
        for directory in {change.target_path.parent for change in self._changes}:
            _sync_directory(directory)

    def _apply_change(self, change: _Change, rollback: ExitStack) -> None:
        """Apply `change`, and add its inverse to `rollback`."""
        target_path = change.target_path
        backup_path = self._reserve_temporary_path(target_path)
        if change.temporary_path is None:
            target_path.replace(backup_path)
            rollback.callback(backup_path.replace, target_path)
        elif change is self._changes[-1]:
            # No later change can fail, so this one needs no backup.
            change.temporary_path.replace(target_path)
        elif target_path.exists():
            _create_backup(target_path, backup_path)
            change.temporary_path.replace(target_path)
            rollback.callback(backup_path.replace, target_path)
        else:
            change.temporary_path.replace(target_path)
            rollback.callback(target_path.unlink)

    def _create_directory(self, directory: Path) -> None:
        missing_directories = [path for path in (directory, *directory.parents) if not path.exists()]
        for path in reversed(missing_directories):
            # After a commit the directory is not empty, so it stays.
            self._cleanup.callback(_try_removal, path.rmdir)
        directory.mkdir(parents=True, exist_ok=True)

    def _reserve_temporary_path(self, target_path: Path) -> Path:
        """Return an unused path in the directory of `target_path`, which is deleted on exit."""
        path = target_path.with_name(_TEMPORARY_NAME_TEMPLATE.format(secrets.token_hex(6)))
        self._cleanup.callback(_try_removal, path.unlink)
        return path


def check_replaceable(path: Path) -> None:
    """Raise `OutputError` if `path` is a directory, or a file whose write protection a rename would bypass.

    The mode of its parent is left to the system, because Windows marks writable directories as read-only.
    """
    with _convert_os_errors(path):
        if path.is_dir():
            raise OSError(errno.EISDIR, "")
        if path.exists() and not path.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP):
            raise OSError(errno.EROFS, "")


def _create_backup(path: Path, backup_path: Path) -> None:
    """Keep the content of `path` without renaming it, so that a crash never leaves `path` missing."""
    try:
        backup_path.hardlink_to(path)
    except OSError:
        # FAT and many network drives have no hard links.
        shutil.copyfile(path, backup_path)


def _sync_directory(directory: Path) -> None:
    """Make the renames in `directory` survive a power failure. Windows and some network drives cannot."""
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _try_removal(remove: Callable[[], None]) -> None:
    with suppress(OSError):
        remove()


@contextmanager
def _convert_os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"Could not write {path}: {_describe_os_error(error)}. Choose another place.") from error


def _describe_os_error(error: OSError) -> str:
    if error.errno == errno.EROFS:
        return "it or its folder is read-only"
    return os.strerror(error.errno) if error.errno else str(error)


def _remove_stale_temporary_files(directory: Path) -> None:
    """Delete the temporary files that killed processes left in `directory`. They are hidden, and may be gigabytes."""
    for path in directory.glob(_TEMPORARY_NAME_TEMPLATE.format("*")):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _MAX_TEMPORARY_FILE_AGE_S:
                path.unlink()
