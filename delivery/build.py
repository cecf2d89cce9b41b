"""Builds the app into `dist/`, and archives it there: `python -m delivery.build`."""

import argparse
import platform
import shutil
import subprocess
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path

REPOSITORY_DIRECTORY = Path(__file__).parent.parent
APP_DIRECTORY = REPOSITORY_DIRECTORY / "dist" / ("VesselWall.app" if sys.platform == "darwin" else "vesselwall")
_SYSTEM_NAME_BY_PLATFORM = {"darwin": "macos", "win32": "windows"}


def create_archive(app_directory: Path) -> Path:
    """Archive `app_directory` beside itself, with its symbolic links, and return the archive's path.

    The format is the one that the current operating system extracts by double-click.
    """
    system_name = _SYSTEM_NAME_BY_PLATFORM.get(sys.platform, sys.platform)
    stem = f"VesselWall-{version('vesselwall')}-{system_name}-{platform.machine().lower()}"
    output_directory = app_directory.parent
    if system_name == "windows":
        return Path(shutil.make_archive(str(output_directory / stem), "zip", output_directory, app_directory.name))
    if system_name == "macos":
        archive_path = output_directory / f"{stem}.zip"
        subprocess.run(["ditto", "-c", "-k", "--keepParent", app_directory, archive_path], check=True)
        return archive_path
    archive_path = output_directory / f"{stem}.tar.gz"
    with tarfile.open(archive_path, "w:gz", compresslevel=4) as archive:
        archive.add(app_directory, app_directory.name, filter=_clear_owner)
    return archive_path


def _clear_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-archive", action="store_true")
    arguments = parser.parse_args()
    subprocess.run(
        [sys.executable, "-m", "PyInstaller", "--noconfirm", "--log-level=WARN", "pyinstaller.spec"],
        cwd=REPOSITORY_DIRECTORY,
        check=True,
    )
    byte_count = sum(path.lstat().st_size for path in APP_DIRECTORY.rglob("*"))
    print(f"Built {APP_DIRECTORY}: {byte_count / 1e9:.2f} GB")
    if not arguments.no_archive:
        archive_path = create_archive(APP_DIRECTORY)
        print(f"Wrote {archive_path}: {archive_path.stat().st_size / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
