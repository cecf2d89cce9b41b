"""What the window keeps from one start to the next: layouts, recent projects, presets and known models."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QByteArray, QObject, QSettings, Signal

from app.system.directories import get_data_directory
from core.domain.settings import Settings
from core.utils.errors import InputError

_MAX_RECENT_COUNT = 8


class Preferences(QObject):
    changed = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._store = QSettings(str(get_data_directory() / "preferences.ini"), QSettings.Format.IniFormat, self)

    def get_layout(self, name: str) -> QByteArray:
        value = self._store.value(f"layout/{name}")
        return value if isinstance(value, QByteArray) else QByteArray()

    def set_layout(self, name: str, value: QByteArray) -> None:
        self._store.setValue(f"layout/{name}", value)

    @property
    def recent_projects(self) -> list[Path]:
        """The most recent first."""
        return [Path(name) for name in self._read_json("recent", [])]

    def add_recent_project(self, path: Path) -> None:
        paths = self.recent_projects
        if paths[:1] != [path]:
            names = list(dict.fromkeys(map(str, [path, *paths])))
            self._write_json("recent", names[:_MAX_RECENT_COUNT])

    @property
    def preset_names(self) -> list[str]:
        return list(self._read_json("presets", {}))

    @property
    def presets(self) -> dict[str, Settings]:
        """Those that `get_preset` can read, by name."""
        presets = {}
        for name in self.preset_names:
            with suppress(InputError):
                presets[name] = self.get_preset(name)
        return presets

    def get_preset(self, name: str) -> Settings:
        """Raise `InputError` if the preset is invalid, as one that a later version has saved may be."""
        values = self._read_json("presets", {})[name]
        try:
            return Settings.from_dict(values)
        except KeyError as error:
            raise InputError(f"The preset “{name}” has the setting {error}, which this version lacks.") from error
        except (InputError, AttributeError, TypeError) as error:
            raise InputError(f"The preset “{name}” cannot be used: {error}") from error

    def set_preset(self, name: str, settings: Settings | None) -> None:
        """Store `settings` without the seed, which belongs to one stack. None deletes the preset."""
        values = None if settings is None else replace(settings, seed_zyx=None).to_dict()
        self._set_entry("presets", name, values)

    @property
    def checkpoint_paths(self) -> dict[str, Path]:
        """The models that the user has trained or opened, by name."""
        return {name: Path(path) for name, path in self._read_json("models", {}).items()}

    def set_checkpoint_path(self, name: str, path: Path | None) -> None:
        """None removes the entry, but not the file."""
        self._set_entry("models", name, None if path is None else str(path))

    def _set_entry(self, key: str, name: str, value: object | None) -> None:
        entries = self._read_json(key, {})
        if value is None:
            entries.pop(name, None)
        else:
            entries[name] = value
        self._write_json(key, entries)

    def _read_json(self, key: str, default: object) -> Any:
        # In JSON, unlike in INI keys and values, a name may hold any character and a number keeps its type.
        return json.loads(str(self._store.value(key, json.dumps(default))))

    def _write_json(self, key: str, value: object) -> None:
        self._store.setValue(key, json.dumps(value))
        self.changed.emit()
