import pytest

from core.io.project_file import save_project


@pytest.fixture
def saved_path(tmp_path, project):
    save_project(project, tmp_path / "project.h5")
    return tmp_path / "project.h5"
