import re
import subprocess

import pytest

from app.cli.arguments import parse_arguments
from delivery.manual import render_command_reference
from resources import MANUAL_DIRECTORY

INDEX_PAGE = MANUAL_DIRECTORY / "index.md"
MANUAL_PAGES = sorted(MANUAL_DIRECTORY.glob("*.md"))
ALL_PAGES = [*MANUAL_PAGES, MANUAL_DIRECTORY.parent / "README.md"]


def read_anchors(page):
    headings = re.findall("^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_command_reference_matches_parsers():
    assert (MANUAL_DIRECTORY / "commands.md").read_text() == render_command_reference()


def test_index_links_to_every_page():
    index_text = INDEX_PAGE.read_text()
    for page in MANUAL_PAGES:
        assert page == INDEX_PAGE or f"({page.name})" in index_text


@pytest.mark.parametrize("page", ALL_PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for file_name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file_name or page.name)
        assert target.exists(), file_name
        if anchor:
            assert anchor in read_anchors(target)


@pytest.mark.parametrize("page", ALL_PAGES, ids=lambda page: page.name)
def test_example_commands_parse(page, tmp_path):
    # One example reads its arguments from this file.
    (tmp_path / "index.csv").write_text("stack,labels\na_1.tif,a_1.labels.tif\n")
    for arguments in re.findall(r"^(?:uv run )?vesselwall (.*)", page.read_text(), re.MULTILINE):
        expanded = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {arguments}"], text=True, cwd=tmp_path)
        assert parse_arguments(expanded.splitlines()).command
