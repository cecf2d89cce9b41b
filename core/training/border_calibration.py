"""The parts of the default method that are fitted after its emission network: transitions and confidence."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from core.domain.checkpoint import Checkpoint
from core.domain.segment import TOLERANCE_PX
from core.domain.settings import Settings
from core.metrics.phantom_score import score_phantom
from core.nn.segmentation_networks import SegmentationNetworks
from core.segmentation.borders.confidence import calibrate_confidence
from core.segmentation.borders.fine_pass import InputVolume
from core.segmentation.borders.solver import BorderSolver
from core.synthetic.phantom import make_phantom
from core.training.optimization import TrainingSchedule, fit_transitions
from core.training.phantom_distribution import sample_training_parameters
from core.training.simulated_tracks import get_phantom_volume, sample_track
from core.training.synthetic_dataset import generate_ray_examples
from core.utils.arrays import Bools, Floats
from core.utils.errors import NoVesselError
from core.utils.progress import ignore_progress

_PROBE_SCALE = 4
"""Phantoms are solved with this scale of the error, which keeps a high confidence below 1 in single precision."""


@dataclass(frozen=True, kw_only=True)
class CalibrationParameters:
    """The phantoms of `calibrate_borders`."""

    phantom_count: int = 150
    """The number of phantoms that are solved to calibrate the confidence."""
    first_seed: int = 900_000
    """Neither training nor a benchmark uses the seeds from this one on."""
    max_transition_phantom_count: int = 100
    """The transitions are trained on the examples of at most this many phantoms."""
    points_per_phantom: int = 1000
    """The number of border points that are drawn from each phantom, so that all have the same weight."""


def calibrate_borders(checkpoint: Checkpoint, parameters: CalibrationParameters) -> Checkpoint:
    """Return `checkpoint` with the transitions and the error calibration that suit its emission network."""
    networks = SegmentationNetworks.from_checkpoint(checkpoint)
    seeds = range(parameters.first_seed, parameters.first_seed + parameters.phantom_count)
    examples = generate_ray_examples(seeds[: parameters.max_transition_phantom_count])
    complete_indices = examples.states.isfinite().flatten(1).all(1).nonzero()[:, 0]
    schedule = TrainingSchedule(step_count=len(complete_indices), batch_size=1)
    transition = fit_transitions(networks.emission, examples, complete_indices, schedule)

    networks = replace(networks, transition=transition, error_calibration=(_PROBE_SCALE, 1))
    samples = [_sample_points(networks, seed, parameters.points_per_phantom) for seed in seeds]
    probe_confidence = np.concatenate([confidence for confidence, _ in samples])
    is_correct = np.concatenate([is_correct for _, is_correct in samples])
    scale, exponent = fit_error_calibration(calibrate_confidence(probe_confidence, 1 / _PROBE_SCALE, 1), is_correct)
    return replace(
        checkpoint,
        arrays={**checkpoint.arrays, "transition": transition},
        calibration={**checkpoint.calibration, "error_scale": scale, "error_exponent": exponent},
    )


def fit_error_calibration(confidence: Floats, is_correct: Bools) -> tuple[float, float]:
    """Return the arguments of `calibrate_confidence` with which the (point,) `confidence` best predicts `is_correct`.

    They minimize the Brier score. The likelihood of a normal distribution would be dominated by a few gross errors.
    """

    def compute_brier_score(log_arguments: Floats) -> float:
        return float(np.square(calibrate_confidence(confidence, *np.exp(log_arguments)) - is_correct).mean())

    scale, exponent = np.exp(minimize(compute_brier_score, np.zeros(2), method="Powell").x).tolist()
    return scale, exponent


def _sample_points(networks: SegmentationNetworks, seed: int, point_count: int) -> tuple[Floats, Bools]:
    """Solve the training phantom `seed`, and return the confidence of random points and whether they are correct.

    Both are empty if the phantom has no vessel, or none is found.
    """
    rng = np.random.default_rng([seed, 3])
    phantom = make_phantom(sample_training_parameters(seed, rng))
    no_points = (np.empty(0), np.empty(0, bool))
    if not phantom.parameters.brightness:
        return no_points
    track = sample_track(phantom, rng)
    solver = BorderSolver(networks, [InputVolume(get_phantom_volume(phantom), track.has_bright_lumen)], 1, Settings())
    try:
        segment = solver.solve(track, ignore_progress, lambda _: None)
    except NoVesselError:
        return no_points
    errors_px = score_phantom(segment, phantom).error_px.ravel()
    indices = rng.choice(np.flatnonzero(np.isfinite(errors_px)), point_count)
    return segment.confidence.ravel()[indices].astype(float), errors_px[indices] <= TOLERANCE_PX
