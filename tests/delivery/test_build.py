import os
import shutil
import sys

import pytest

from delivery.build import create_archive


@pytest.mark.skipif(sys.platform != "linux", reason="the other systems' archives are zip files")
def test_create_archive_keeps_symbolic_links_and_execute_permission(tmp_path):
    app_directory = tmp_path / "vesselwall"
    app_directory.mkdir()
    (app_directory / "Start VesselWall").touch(0o755)
    (app_directory / "link").symlink_to("Start VesselWall")
    shutil.unpack_archive(create_archive(app_directory), tmp_path / "extracted")
    link = tmp_path / "extracted" / "vesselwall" / "link"
    assert link.is_symlink()
    assert os.access(link, os.X_OK)
