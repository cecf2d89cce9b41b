"""A batch's output directory. Beside the projects and the tables, a hidden directory holds state and caches."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from core.io.atomic import write_atomically
from core.io.project_file import is_project
from core.utils.errors import OutputError

# The stems of the state files. Like the keys within the files, they are released and must not change.
SEQUENCE_POSITIONS_KEY = "places"
"""A `SequencePosition` per project name."""
TABLE_CHECKSUMS_KEY = "written"
"""Per file name: the SHA-256 of the table as the batch last wrote it."""


class DirectoryLockedError(OutputError):
    """Another process holds the lock of the output directory."""


class SequencePosition(TypedDict):
    """The stored form of the `sequence_name`, `step` and `time_s` of a `BatchItem`."""

    sequence: str
    step: int
    time_s: float | None


@dataclass(frozen=True)
class BatchOutputDirectory:
    """The paths and the state files of one batch. `path` need not exist."""

    path: Path

    @property
    def state_directory(self) -> Path:
        return self.path / ".vesselwall-batch"

    @property
    def is_batch(self) -> bool:
        """Whether a batch has written to the directory."""
        return self.state_directory.is_dir()

    @contextmanager
    def lock(self, *, blocking: bool = False) -> Iterator[None]:
        """Exclude other processes from the directory. If one holds it, wait if `blocking`, or else raise.

        The threads of this process share the lock. The operating system releases it if the process is killed.
        """
        from filelock import FileLock, Timeout

        with ExitStack() as exit_stack:
            try:
                file_lock = FileLock(self.state_directory.resolve() / "lock", thread_local=False, is_singleton=True)
                exit_stack.enter_context(file_lock.acquire(blocking=blocking))
            except Timeout:
                message = f"Another batch is writing to {self.path}. Wait until it has ended and renewed the table."
                raise DirectoryLockedError(message) from None
            except OSError as error:
                raise OutputError(f"Could not write to {self.path}: {error.strerror}.") from error
            yield

    def get_project_path(self, name: str) -> Path:
        return self.path / f"{name}.h5"

    def get_thumbnail_path(self, name: str) -> Path:
        return self.state_directory / f"{name}.jpg"

    def list_project_names(self) -> list[str]:
        """Return the stems of the project files in natural order, in which "v2" precedes "v10"."""
        from natsort import natsorted, ns

        names = [path.stem for path in self.path.glob("*.h5") if not path.name.startswith(".") and is_project(path)]
        return natsorted(names, alg=ns.IGNORECASE)

    def read_state(self, key: str) -> Any:
        """Return the JSON value stored under `key`, or an empty dict if its file is missing or damaged."""
        try:
            return json.loads(self._get_state_path(key).read_bytes())
        except OSError, ValueError:
            return {}

    def read_states(self, key_suffix: str) -> dict[str, Any]:
        """Return the values whose keys end in `key_suffix`, by the rest of the key."""
        keys = [path.stem for path in self.state_directory.glob(f"*{key_suffix}.json")]
        return {key.removesuffix(key_suffix): self.read_state(key) for key in keys}

    def delete_state(self, key: str) -> None:
        self._get_state_path(key).unlink(missing_ok=True)

    def write_state(self, key: str, value: object) -> None:
        with write_atomically(self._get_state_path(key)) as temporary_path:
            temporary_path.write_text(json.dumps(value), encoding="ascii")

    def _get_state_path(self, key: str) -> Path:
        return self.state_directory / f"{key}.json"
