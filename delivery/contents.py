"""The modules and files that `pyinstaller.spec` includes in the app, and those that it excludes."""

import re
import sys
from pathlib import Path

from resources import RESOURCE_DIRECTORY

type TocEntry = tuple[str, str, str]
"""An entry of a PyInstaller table of contents: the name in the app, the source path, and the type code."""

DYNAMICALLY_IMPORTED_PACKAGES = ("core", "imagecodecs", "numcodecs", "zarr.codecs")
"""Their modules are imported by name, which PyInstaller cannot detect, so all are included. In `core`, these are the
entry points of the methods, the trainers and the export formats, and the readers."""
EXCLUDED_MODULES = [
    # GPU support. PyInstaller still collects the shared libraries that torch needs to start.
    *("cuda", "nvidia", "triton"),
    # Optional imports of the dependencies.
    *("_pytest", "distributed", "mypy", "openpyxl", "pytest", "rich", "setuptools", "tkinter", "tornado", "trimesh"),
    *("PySide6.QtNetwork", "PySide6.QtQml", "PySide6.QtQuick", "PySide6.QtSql"),
]
_EXCLUDED_FILE_PATTERN = re.compile(
    r"""^torch/(bin/(?!torch_shm_manager)|include/|share/|test/)
    | ^PySide6/(Qt/)?(translations|qml)/
    | ^PySide6/Qt/(lib/libQt6Egl|plugins/(egldevice|platforms/libq(eglfs|linuxfb|vnc|minimalegl)))
    | ^PySide6/Qt/plugins/platformthemes/libqgtk
    | ^lib(atk|cairo|datrie|fribidi|gdk_pixbuf|pango|pixman|thai)
    | ^matplotlib/mpl-data/(sample_data|images)/
    # Microscopes do not write these lossy or specialized HDF5 filters, which take 130 MB.
    | ^hdf5plugin/plugins/libh5(fcidecomp|htj2k|sperr|sz|zfp)
    # The system's graphics driver may need newer versions of these than the build machine has.
    | ^lib(stdc\+\+|gcc_s|gbm)\.so""",
    re.VERBOSE,
)
_ICON_SIZE_PX = 512


def remove_excluded_files(entries: list[TocEntry]) -> list[TocEntry]:
    """Return `entries` without the binaries and data files that the app does not need."""
    return [entry for entry in entries if not _EXCLUDED_FILE_PATTERN.search(Path(entry[0]).as_posix())]


def select_interpreter_libraries(entries: list[TocEntry]) -> list[TocEntry]:
    """Take each shared library in `entries` from the Python installation, if that has one of the same name.

    The system's version may be too old for the interpreter.
    """
    library_directory = Path(sys.base_prefix, "lib")
    updated_entries = []
    for name, source, type_code in entries:
        interpreter_library = library_directory / name
        if type_code == "BINARY" and interpreter_library.is_file():
            source = str(interpreter_library)
        updated_entries.append((name, source, type_code))
    return updated_entries


def write_icon(output_directory: Path) -> Path:
    """Render the icon as a PNG file and return its path. PyInstaller converts it to each system's format."""
    from PySide6.QtCore import QSize
    from PySide6.QtGui import QImageReader

    reader = QImageReader(str(RESOURCE_DIRECTORY / "icon.svg"))
    reader.setScaledSize(QSize(_ICON_SIZE_PX, _ICON_SIZE_PX))
    icon_path = output_directory / "icon.png"
    if not reader.read().save(str(icon_path)):
        raise RuntimeError(f"The icon could not be rendered to {icon_path}: {reader.errorString()}")
    return icon_path
