import re
import sys
from dataclasses import dataclass

import pytest

import main
from core.io.tiff_file import write_tiff
from core.synthetic.parameters import PhantomParameters
from core.synthetic.phantom import make_phantom

_PARAMETER_MENTION = re.compile(r"`\w+(=[^`]*)?`")


@dataclass(frozen=True)
class CommandResult:
    status: int
    stdout: str
    stderr: str


@pytest.fixture
def run_command(monkeypatch, capsys, tmp_path):
    """Run a command in `tmp_path`. Its output must not mention a parameter by its name in `core`."""
    monkeypatch.chdir(tmp_path)

    def run(*argv):
        monkeypatch.setattr(sys, "argv", ["vesselwall", *map(str, argv)])
        try:
            status = main.main()
        except SystemExit as system_exit:
            status = system_exit.code
        stdout, stderr = capsys.readouterr()
        assert not _PARAMETER_MENTION.search(stdout + stderr)
        return CommandResult(status, stdout, stderr)

    return run


@pytest.fixture
def run_expecting_success(run_command):
    """Run a command that must exit with the status 0, and return its stdout."""

    def run(*argv):
        result = run_command(*argv)
        assert result.status == 0, result.stderr
        return result.stdout

    return run


@pytest.fixture
def run_expecting_error(run_command, tmp_path):
    """Run a command that must fail with one line on stderr and change no file, and return that line."""

    def read_files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def run(*argv):
        files_before = read_files()
        result = run_command(*argv)
        assert result.status != 0
        assert result.stdout == ""
        assert result.stderr.count("\n") == 1
        assert read_files() == files_before
        return result.stderr

    return run


@pytest.fixture
def pair_arguments(tmp_path):
    """Write three labeled stacks of three sections, and return the `--pair` arguments of each."""
    arguments = []
    for stem, seed in (("a", 1), ("b", 2), ("=c", 3)):
        phantom = make_phantom(
            PhantomParameters(seed=seed, radius_px=16 + seed, wall_px=7, length_px=3, aspect_ratio=1.2)
        )
        write_tiff(tmp_path / f"{stem}.tif", phantom.image, (0.5, 0.5, 0.5), "test")
        write_tiff(tmp_path / f"{stem}.labels.tif", phantom.render_labels(), (0.5, 0.5, 0.5), "test")
        arguments.append(("--pair", f"{stem}.tif", f"{stem}.labels.tif"))
    return arguments
