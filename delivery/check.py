"""Runs the built app as a user's machine would: `python -m delivery.check`. Further arguments go to `self-test`.

The app runs from a read-only directory whose path has spaces and accents, and with no Python on the PATH.
"""

import os
import shutil
import stat
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from delivery.build import APP_DIRECTORY

_INHERITED_VARIABLES = ("DISPLAY", "XAUTHORITY", "SYSTEMROOT", "TEMP", "TMP", "TMPDIR")
_WRITE_PERMISSIONS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_LAUNCH_COUNT = 3
_LAUNCH_TIMEOUT_S = 60
_POLL_INTERVAL_S = 0.03
_IDLE_CLIENT_LIFETIME_S = 200
"""It must exceed `_LAUNCH_COUNT` times `_LAUNCH_TIMEOUT_S`."""


def _read_modification_times(directory: Path) -> dict[Path, int]:
    """Return the modification time, in ns, of `directory` and of every path below it."""
    return {path: path.lstat().st_mtime_ns for path in (directory, *directory.rglob("*"))}


def _set_writable(directory: Path, *, is_writable: bool) -> None:
    for path in (directory, *directory.rglob("*")):
        if not path.is_symlink():
            mode = path.stat().st_mode
            path.chmod(mode | stat.S_IWUSR if is_writable else mode & ~_WRITE_PERMISSIONS)


def _create_environment(empty_directory: str) -> dict[str, str]:
    """Return minimal environment variables, with `empty_directory` as both the home directory and the PATH."""
    inherited = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
    return inherited | {
        "PATH": empty_directory,
        "HOME": empty_directory,
        "USERPROFILE": empty_directory,
        "USERNAME": "user",
        "LANG": "C.UTF-8",
    }


def _is_window_visible() -> bool:
    command = ["xdotool", "search", "--onlyvisible", "--name", "VesselWall"]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def _time_launch(launcher_path: Path, environment: dict[str, str]) -> float:
    """Return the seconds from starting `launcher_path` until its window is visible."""
    start_s = time.perf_counter()
    with subprocess.Popen([launcher_path], env=environment, cwd=launcher_path.parent) as process:
        try:
            while not _is_window_visible():
                if process.poll() is not None or time.perf_counter() > start_s + _LAUNCH_TIMEOUT_S:
                    raise SystemExit("The launcher shows no window.")
                time.sleep(_POLL_INTERVAL_S)
            return time.perf_counter() - start_s
        finally:
            process.kill()


def _print_launch_time(launcher_path: Path, environment: dict[str, str]) -> None:
    # An X server resets whenever its last client disconnects, and refuses connections meanwhile.
    with subprocess.Popen(["xdotool", "sleep", str(_IDLE_CLIENT_LIFETIME_S)]) as idle_client:
        try:
            median_s = statistics.median(_time_launch(launcher_path, environment) for _ in range(_LAUNCH_COUNT))
        finally:
            idle_client.kill()
    print(f"The launcher shows its window after {median_s:.2f} s, the median of {_LAUNCH_COUNT}.")


def _check_app(app_directory: Path, environment: dict[str, str]) -> None:
    """Run the self-test and the launcher. Exit with an error if either fails, or modifies `app_directory`."""
    program_directory = app_directory / "Contents" / "MacOS" if sys.platform == "darwin" else app_directory
    times_before = _read_modification_times(app_directory)
    command = [str(program_directory / "vesselwall"), "self-test", *sys.argv[1:]]
    subprocess.run(command, env=environment, cwd=program_directory, check=True)
    if shutil.which("xdotool"):
        _print_launch_time(program_directory / "Start VesselWall", environment)
    # Permissions do not prevent an administrator's process from writing.
    if _read_modification_times(app_directory) != times_before:
        raise SystemExit("The app has written into its own directory.")


def main() -> None:
    # The installation directory is on the app's file system, so the app can be renamed instead of copied.
    with (
        tempfile.TemporaryDirectory(prefix="Données du labo ", dir=APP_DIRECTORY.parent) as installation_directory,
        tempfile.TemporaryDirectory() as home_directory,
    ):
        app_directory = APP_DIRECTORY.rename(Path(installation_directory, APP_DIRECTORY.name))
        try:
            _set_writable(app_directory, is_writable=False)
            _check_app(app_directory, _create_environment(home_directory))
        finally:
            _set_writable(app_directory, is_writable=True)
            app_directory.rename(APP_DIRECTORY)


if __name__ == "__main__":
    main()
