import subprocess
import sys
from pathlib import Path

import core


def test_registry_imports_no_numerical_library():
    script = "import sys, core.export.registry, core.export.mesh_options; print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=Path(core.__file__).parents[1], text=True)
    assert "numpy" not in output.split()
