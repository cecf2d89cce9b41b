from PyInstaller.utils.hooks import collect_submodules

from core.domain.methods import METHODS
from core.export.registry import EXPORT_FORMATS
from core.io.stack_formats import STACK_FORMATS
from delivery.contents import DYNAMICALLY_IMPORTED_PACKAGES


def test_hidden_imports_include_every_registered_module():
    entry_points = [export_format.planner for export_format in EXPORT_FORMATS.values()]
    entry_points += [method.implementation for method in METHODS.values()]
    entry_points += [method.trainer for method in METHODS.values() if method.trainer]
    module_paths = {entry_point.partition(":")[0] for entry_point in entry_points}
    module_paths |= {stack_format.module_path for stack_format in STACK_FORMATS}
    assert "core" in DYNAMICALLY_IMPORTED_PACKAGES
    assert module_paths <= set(collect_submodules("core"))
