"""Collecting the license texts of everything that the frozen app contains."""

import re
import shutil
import subprocess
import sys
import sysconfig
from importlib.metadata import Distribution, distributions
from pathlib import Path

from delivery.contents import TocEntry
from resources import RESOURCE_DIRECTORY

_LICENSE_NAME_PATTERN = re.compile("licen[cs]e|copying|notice|copyright", re.IGNORECASE)
_NON_RUNTIME_SUFFIXES = (".pyc", ".h", ".pyi")
"""Files with these suffixes are not checked when deciding whether a distribution is bundled."""
_INDEX_HEADER = "# Qt and PyMaxflow bring no text of their own. They are used under the GPL, in VesselWall/LICENSE.\n"


def collect_licenses(entries: list[TocEntry], work_directory: Path) -> list[TocEntry]:
    """Return entries for the license texts of every package that has a file in `entries`.

    They include an index of the Python packages, which is written to `work_directory`.
    """
    bundled_paths = {Path(source).resolve() for _, source, _ in entries if source}
    path_by_name = {
        "VesselWall/LICENSE": RESOURCE_DIRECTORY.parent / "LICENSE",
        "Python/LICENSE.txt": _find_python_license(),
        **_find_system_licenses(bundled_paths),
    }
    index_lines = {_INDEX_HEADER}
    for distribution in distributions():
        if _is_bundled(distribution, bundled_paths):
            path_by_name |= _find_distribution_licenses(distribution)
            index_lines.add(_format_index_line(distribution))
    index_path = work_directory / "packages.txt"
    index_path.write_text("".join(sorted(index_lines, key=str.casefold)), encoding="utf-8")
    path_by_name[index_path.name] = index_path
    return [(f"licences/{name}", str(path), "DATA") for name, path in path_by_name.items() if path.is_file()]


def _find_python_license() -> Path:
    candidates = [Path(directory, "LICENSE.txt") for directory in (sysconfig.get_path("stdlib"), sys.base_prefix)]
    return next(path for path in candidates if path.exists())


def _find_system_licenses(bundled_paths: set[Path]) -> dict[str, Path]:
    """Return the licenses of the system libraries among `bundled_paths`. Only Debian and Ubuntu are supported."""
    if not shutil.which("dpkg-query"):
        return {}
    libraries = [str(path) for path in bundled_paths if path.is_relative_to("/usr/lib")]
    query = subprocess.run(["dpkg-query", "--search", *libraries], capture_output=True, text=True, check=False)
    package_names = re.findall(r"^([\w.+-]+):", query.stdout, re.MULTILINE)
    copyright_paths = {f"system/{name}": Path("/usr/share/doc", name, "copyright") for name in package_names}
    common_paths = {f"system/texts/{path.name}": path for path in Path("/usr/share/common-licenses").iterdir()}
    return copyright_paths | common_paths


def _is_bundled(distribution: Distribution, bundled_paths: set[Path]) -> bool:
    paths = (Path(str(file.locate())) for file in distribution.files or ())
    return any(path.resolve() in bundled_paths for path in paths if path.suffix not in _NON_RUNTIME_SUFFIXES)


def _find_distribution_licenses(distribution: Distribution) -> dict[str, Path]:
    """Return the license files of `distribution`, by their names in the app's license directory."""
    path_by_name = {}
    for file in distribution.files or ():
        is_python_code = ".py" in file.suffix
        if _LICENSE_NAME_PATTERN.search(str(file)) and not is_python_code:
            relative_name = "/".join(file.parts[1:]) or file.name
            path_by_name[f"{distribution.name}/{relative_name}"] = Path(str(file.locate()))
    return path_by_name


def _format_index_line(distribution: Distribution) -> str:
    metadata = distribution.metadata
    license_name = metadata.get("License-Expression") or metadata.get("License")
    # Some distributions have the whole license text in that field.
    if not license_name or "\n" in license_name:
        license_name = "see its folder"
    return f"{distribution.name} {distribution.version}: {license_name}\n"
