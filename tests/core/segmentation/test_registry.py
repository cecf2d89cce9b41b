import inspect
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest

from core.domain.methods import METHODS
from core.segmentation.method import SegmentationMethod, create_method

REPOSITORY_DIRECTORY = Path(__file__).parents[3]
SEGMENT_AND_LIST_MODULES = """
import sys

import numpy as np

from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.domain.stack import Stack
from core.segmentation.pipeline import find_segment

_, y, x = np.indices((4, 60, 60))
is_wall = abs(np.hypot(y - 30, x - 30) - 18) < 2.5
image = np.random.default_rng(0).poisson(np.where(is_wall, 43, 3)).astype(np.uint8)
for method in ("tuned", "oss"):
    segment = find_segment(Stack(image[None], (1, 1, 1), "tube"), RunConfig(Settings(method=method)))
    assert len(segment) == 4
print(*sys.modules)
"""


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("operation", ["find_segment", "inspect_section"])
def test_implementation_resolves_to_segmentation_method(name, operation):
    _, *expected_parameters = inspect.signature(getattr(SegmentationMethod, operation)).parameters
    implementation = create_method(METHODS[name])
    assert list(inspect.signature(getattr(implementation, operation)).parameters) == expected_parameters


@pytest.mark.parametrize("name", [name for name, method in METHODS.items() if method.trainer])
def test_trainer_resolves_to_training_function(name):
    trainer = resolve_name(METHODS[name].trainer)
    # This raises TypeError unless the trainer accepts the arguments of `Trainer`.
    inspect.signature(trainer).bind("examples", "settings", "progress", uses_diffusion=False)


def test_segmentation_imports_neither_training_nor_synthetic():
    result = subprocess.run(
        [sys.executable, "-c", SEGMENT_AND_LIST_MODULES], cwd=REPOSITORY_DIRECTORY, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    module_names = result.stdout.split()
    assert "core.segmentation.cnn_graph_cut" in module_names
    assert [name for name in module_names if name.startswith(("core.training", "core.synthetic"))] == []
