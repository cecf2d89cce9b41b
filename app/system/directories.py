"""The location of the application's per-user files."""

from pathlib import Path

from PySide6.QtCore import QStandardPaths


def get_data_directory() -> Path:
    """Return the directory of the user's preferences, checkpoints, recovery files and log. It may not exist yet."""
    return Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation), "VesselWall")
