"""The user's list of models: opening, storing, saving and removing checkpoints."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

from app.dialogs.notifier import Notifier
from app.dialogs.prompts import Dialogs
from app.jobs.queue import OPEN_FILE, WRITE_FILE, JobQueue
from app.state.preferences import Preferences
from app.state.project_state import ProjectState
from app.system.directories import get_data_directory
from core.domain.checkpoint import Checkpoint
from core.io.checkpoint_file import load_checkpoint, save_checkpoint
from core.utils.errors import InputError


class CheckpointController:
    def __init__(
        self, state: ProjectState, preferences: Preferences, jobs: JobQueue, dialogs: Dialogs, notifier: Notifier
    ) -> None:
        self._state = state
        self._preferences = preferences
        self._jobs = jobs
        self._dialogs = dialogs
        self._notifier = notifier

    def choose_file(self) -> None:
        if path := self._dialogs.choose_file("Open a model", "VesselWall model (*.h5)"):
            self.open_path(path.absolute())

    def open_path(self, path: Path) -> None:
        """Load the checkpoint at `path`, list it, and use it for the next search."""
        self._jobs.submit(OPEN_FILE, lambda _: load_checkpoint(path), lambda loaded: self._use_checkpoint(loaded, path))

    def store_checkpoint(self, checkpoint: Checkpoint, on_stored: Callable[[], None]) -> None:
        """Ask for a name, save `checkpoint` in the user's data directory, list it, and use it for the next search."""
        suggestion = self._make_unique_name(Path(self._state.stack.name).stem)
        name = self._dialogs.prompt_name("A name for the model:", suggestion)
        if not name:
            return
        checkpoint = replace(checkpoint, name=self._make_unique_name(name))
        path = get_data_directory() / "models" / f"{secrets.token_hex(8)}.h5"

        def on_saved(_: None) -> None:
            self._use_checkpoint(checkpoint, path)
            on_stored()

        self._jobs.submit(WRITE_FILE, lambda _: save_checkpoint(checkpoint, path), on_saved)

    def save_as(self) -> None:
        """Write the draft's checkpoint to a file of the user's choice."""
        checkpoint = self._state.draft.checkpoint
        assert checkpoint
        stack = self._state.stack
        path = self._dialogs.choose_save_path("Save the model", "VesselWall model", stack, ".model.h5")
        if not path:
            return
        file = self._state.file
        if stack.has_source_path(path) or (file and file.path.resolve() == path.resolve()):
            message = f"{path.name} is the project or its stack. Choose another name for the model."
            self._notifier.show_error(InputError(message))
            return
        self._jobs.submit(
            WRITE_FILE,
            lambda _: save_checkpoint(checkpoint, path),
            lambda _: self._notifier.show_status(f"Saved {path}"),
        )

    def remove_from_list(self) -> None:
        """Stop listing and using the draft's checkpoint. Its file stays."""
        checkpoint = self._state.draft.checkpoint
        assert checkpoint
        self._preferences.set_checkpoint_path(checkpoint.name, None)
        self._state.set_checkpoint(None)

    def _use_checkpoint(self, checkpoint: Checkpoint, path: Path) -> None:
        names_by_path = {listed_path: name for name, listed_path in self._preferences.checkpoint_paths.items()}
        name = names_by_path.get(path) or self._make_unique_name(checkpoint.name or path.stem)
        self._preferences.set_checkpoint_path(name, path)
        self._state.set_checkpoint(replace(checkpoint, name=name))

    def _make_unique_name(self, name: str) -> str:
        used_names = self._preferences.checkpoint_paths
        candidates = chain([name], (f"{name} {number}" for number in count(2)))
        return next(candidate for candidate in candidates if candidate not in used_names)
