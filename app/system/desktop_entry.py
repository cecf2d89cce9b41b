"""Installs the application's Linux desktop entry, MIME types and icon, for the current user only."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from app.system.directories import get_data_directory
from core.io.atomic import write_atomically
from resources import RESOURCE_DIRECTORY

_STANDARD_MIME_TYPES = ("application/x-hdf", "image/tiff")
_VENDOR_BY_EXTENSION = {
    "czi": "Zeiss",
    "lif": "Leica",
    "nd2": "Nikon",
    "oib": "Olympus",
    "oir": "Olympus",
    "ims": "Imaris",
}
"""The formats that have no standard MIME type, and are registered as `image/x-<extension>`."""
_DIRECTORY_BY_UPDATE_COMMAND = {"update-mime-database": "mime", "update-desktop-database": "applications"}


def can_install_desktop_entry() -> bool:
    """Return whether this is the frozen application on Linux, and its desktop entry is missing or outdated."""
    if not (sys.platform == "linux" and hasattr(sys, "frozen")):
        return False
    entry_path = _get_entry_path()
    return not entry_path.is_file() or entry_path.read_bytes() != _build_desktop_entry()


def install_desktop_entry() -> None:
    """Write the desktop entry, the MIME types and the icon, and update the desktop's databases where possible."""
    data_home = _get_data_home()
    content_by_path = {
        _get_entry_path(): _build_desktop_entry(),
        data_home / "mime/packages/vesselwall.xml": _build_mime_package(),
        data_home / "icons/hicolor/scalable/apps/vesselwall.svg": (RESOURCE_DIRECTORY / "icon.svg").read_bytes(),
    }
    for path, content in content_by_path.items():
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(content)
    # System commands must not load the frozen application's libraries.
    environment = os.environ | {"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH_ORIG", "")}
    for command, directory_name in _DIRECTORY_BY_UPDATE_COMMAND.items():
        if shutil.which(command):
            subprocess.run([command, data_home / directory_name], env=environment, capture_output=True, check=False)


def _get_data_home() -> Path:
    """Return `$XDG_DATA_HOME` or its default."""
    return get_data_directory().parent


def _get_entry_path() -> Path:
    return _get_data_home() / "applications" / "vesselwall.desktop"


def _escape_exec_path(path: str) -> str:
    """Escape `path` as the Desktop Entry Specification requires: as a quoted argument, and then as a string value."""
    argument = re.sub(r'["`$\\]', r"\\\g<0>", path)
    return argument.replace("\\", "\\\\").replace("%", "%%").replace("\n", "\\n")


def _build_desktop_entry() -> bytes:
    vendor_mime_types = [f"image/x-{extension}" for extension in _VENDOR_BY_EXTENSION]
    mime_types = ";".join([*_STANDARD_MIME_TYPES, *vendor_mime_types])
    return os.fsencode(
        "[Desktop Entry]\n"
        "Type=Application\n"
        "Name=VesselWall\n"
        "Comment=Find and measure the wall of a vessel\n"
        f'Exec="{_escape_exec_path(sys.executable)}" %f\n'
        "Icon=vesselwall\n"
        "Categories=Science;Biology;\n"
        f"MimeType={mime_types};\n"
    )


def _build_mime_package() -> bytes:
    definitions = "".join(
        f'<mime-type type="image/x-{extension}"><comment>{vendor} stack</comment>'
        f'<glob pattern="*.{extension}"/></mime-type>\n'
        for extension, vendor in _VENDOR_BY_EXTENSION.items()
    )
    return (
        '<?xml version="1.0"?>\n'
        '<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">\n'
        f"{definitions}</mime-info>\n"
    ).encode()
