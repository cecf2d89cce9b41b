"""The detector that belongs to a checkpoint."""

from functools import lru_cache

from core.domain.checkpoint import Checkpoint
from core.domain.methods import CNN_GRAPH_CUT
from core.io.checkpoint_file import load_bundled_checkpoint
from core.nn.detector import Detector


def load_detector(checkpoint: Checkpoint | None = None) -> Detector:
    """Return the detector of `checkpoint`. Models of formats 1 and 2 have none, and use the bundled one."""
    if not checkpoint or "detector" not in checkpoint.networks:
        checkpoint = load_bundled_checkpoint(CNN_GRAPH_CUT)
    return _build_detector(checkpoint)


@lru_cache(maxsize=2)
def _build_detector(checkpoint: Checkpoint) -> Detector:
    with checkpoint.report_mismatch():
        return Detector.from_weights(checkpoint.networks["detector"])
