import subprocess
import sys

import pytest

from core.io.checkpoint_file import load_checkpoint


def run_pretraining(*arguments):
    subprocess.run([sys.executable, "-m", "core.training.pretraining", *arguments], check=True, timeout=300)


@pytest.mark.slow
def test_border_pretraining_resumes_with_its_weights_and_new_seeds(tmp_path):
    flags = ["--minutes", "0", "--workers", "1", "--batch", "2"]
    run_pretraining("borders", "-o", tmp_path / "first.h5", "--first-seed", "2000000", *flags)
    run_pretraining("borders", "-o", tmp_path / "second.h5", "--initial", tmp_path / "first.h5", *flags)
    first, second = (load_checkpoint(tmp_path / name) for name in ("first.h5", "second.h5"))
    assert 2_000_000 < first.metrics["emission_next_seed"] < second.metrics["emission_next_seed"]
    assert second.metrics["emission_example_count"] == 2 * first.metrics["emission_example_count"]
    assert second.sha256 == first.sha256
