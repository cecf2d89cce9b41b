"""Times diffusion, and the published method against its unoptimized form. `benchmarks.speed` reads the JSON output.

The only argument is the stack to diffuse.
"""

import json
import sys
import time
from pathlib import Path
from unittest.mock import patch

import app  # noqa: F401 (it configures NumPy's threads, so it must be imported first)

# isort: split
import numpy as np
import torch
from torch import Tensor

from benchmarks.study_phantoms import sample_subject_parameters
from core.domain.channels import ChannelSelection
from core.domain.checkpoint import Checkpoint
from core.domain.ground_truth import GroundTruthContours
from core.domain.methods import COUPLED_S_EXCESS
from core.domain.run import RunConfig
from core.domain.segment import VesselSegment
from core.domain.settings import Settings
from core.domain.stack import Stack
from core.imaging.diffusion import diffuse_volume
from core.imaging.volume import VolumeView
from core.io.stack_file import read_stack
from core.nn.patch_cnn import LineClassifier
from core.segmentation.method import SearchRequest, ignore_sections
from core.segmentation.published import section_hmm
from core.segmentation.published.axial_centerline import AxialCenterline
from core.segmentation.published.base import prepare_centerline
from core.segmentation.published.coupled_s_excess import CoupledSExcess
from core.solvers.border_graph import StateLimits
from core.solvers.s_excess import cut_graph
from core.synthetic.phantom import make_phantom
from core.training.labeled_stack import LabeledStack
from core.training.trainer import train_checkpoint
from core.utils.arrays import Floats, Ints
from core.utils.progress import Stage, ignore_progress

_SETTINGS = Settings(method=COUPLED_S_EXCESS.name, training_step_count=60, axis="z")
_TEST_SECTION_COUNT = 4


@torch.inference_mode()
def _compute_logits_per_patch(classifier: LineClassifier, strips: Tensor) -> Tensor:
    """Replaces `LineClassifier.compute_logits`, and evaluates the network on each state's patch separately."""
    network = classifier.network
    return torch.stack([network(strip.unfold(0, network.length + 2, 1).mT) for strip in strips])


def _decode_full_graph(cost: Floats, arcs: Floats, limits: StateLimits, *, is_closed: bool) -> Ints:
    """Replaces `decode_coupled`, and builds the graph from every diagonal of `arcs`."""
    return cut_graph(cost, arcs, np.arange(cost.shape[-1]), limits, is_closed=is_closed)


def _time_diffusion(stack: Stack) -> float:
    start_s = time.perf_counter()
    diffuse_volume(VolumeView.from_stack(stack, stack.image[0]))
    return time.perf_counter() - start_s


def _train_on_phantom() -> Checkpoint:
    phantom = make_phantom(sample_subject_parameters(1))
    stack = Stack(phantom.image[None], phantom.spacing_px, "training phantom")
    labels = Stack(phantom.render_labels()[None], phantom.spacing_px, "training labels")
    ground_truth = GroundTruthContours.from_labels(labels, stack)
    return train_checkpoint([LabeledStack(stack, ChannelSelection(), ground_truth)], _SETTINGS)


def _time_solver(request: SearchRequest, centerline: AxialCenterline) -> tuple[VesselSegment, float]:
    """Return the segment, and the mean seconds per solve. The start section is solved several times."""
    solve_count = 0

    # The method reports its progress once for each solve.
    def on_progress(fraction: float, stage: Stage) -> None:
        nonlocal solve_count
        solve_count += 1

    start_s = time.perf_counter()
    segment = CoupledSExcess().solve_sections(request, centerline, on_progress, ignore_sections)
    return segment, (time.perf_counter() - start_s) / solve_count


def main() -> None:
    diffusion_s = _time_diffusion(read_stack(Path(sys.argv[1])))

    phantom = make_phantom(sample_subject_parameters(2))
    stack = Stack(phantom.image[None, :_TEST_SECTION_COUNT], phantom.spacing_px, "test phantom")
    request = SearchRequest(stack, RunConfig(_SETTINGS, checkpoint=_train_on_phantom()))
    centerline = prepare_centerline(request, ignore_progress)
    segment, section_s = _time_solver(request, centerline)
    with (
        patch.object(LineClassifier, "compute_logits", _compute_logits_per_patch),
        patch.object(section_hmm, "decode_coupled", _decode_full_graph),
    ):
        unoptimized_segment, unoptimized_section_s = _time_solver(request, centerline)
    results = {
        "diffusion_s": diffusion_s,
        "section_s": section_s,
        "unoptimized_section_s": unoptimized_section_s,
        "max_difference_px": float(abs(segment.get_surfaces() - unoptimized_segment.get_surfaces()).max()),
    }
    print(json.dumps(results))


if __name__ == "__main__":
    main()
