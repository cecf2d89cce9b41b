"""The examples that the bundled emission network is trained on, from random phantoms."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter

from core.imaging.volume import VolumeView
from core.synthetic.parameters import DyePattern, PhantomParameters
from core.synthetic.phantom import Phantom, make_phantom
from core.synthetic.tube import Tube
from core.training.augmentation import augment_image
from core.training.examples import concatenate_examples
from core.training.ground_truth_volume import GroundTruthVolume
from core.training.phantom_distribution import sample_training_parameters
from core.training.ray_examples import (
    DEFAULT_RAY_EXAMPLE_PARAMETERS,
    RayExamples,
    sample_refinement_examples,
    sample_wide_examples,
)

FIRST_TRAINING_SEED = 1_000_000
"""Phantoms with lower seeds are never trained on."""


@dataclass(frozen=True, kw_only=True)
class SyntheticDatasetParameters:
    """How the examples are taken from each phantom."""

    augmentation_probability: float = 0.1
    """The probability that a phantom's image is augmented."""
    packed_augmentation_probability: float = 0.5
    """The same for a phantom with packed neighbors."""
    window_count: int = 7
    """The number of windows of sections from a phantom. Each gives up to six examples."""
    single_section_window_count: int = 9
    """The same for a phantom of one section, whose windows give one or two examples."""
    wide_probability: float = 0.25
    """The probability that a window is one of the wide pass."""
    cell_visibility_px: float = 4
    """A wall with a cellular stain counts as dyed within this distance of the dye."""
    max_unambiguous_lumen_level: float = 0.45
    """A vessel with a brighter lumen also passes for a filled one, so neither polarity makes a negative example."""


DEFAULT_SYNTHETIC_DATASET_PARAMETERS = SyntheticDatasetParameters()


def generate_ray_examples(
    seeds: range, dataset: SyntheticDatasetParameters = DEFAULT_SYNTHETIC_DATASET_PARAMETERS
) -> RayExamples:
    """Render one training phantom for each of `seeds`, which must not be empty, and return the examples of all."""
    return concatenate_examples([batch for seed in seeds for batch in _generate_seed_batches(seed, dataset)])


def _generate_seed_batches(seed: int, dataset: SyntheticDatasetParameters) -> list[RayExamples]:
    rng = np.random.default_rng([seed, 2])
    parameters = sample_training_parameters(seed, rng)
    truth = _render_truth(parameters, rng, dataset)
    ray_parameters = DEFAULT_RAY_EXAMPLE_PARAMETERS
    has_bright_contents = max(parameters.lumen_level, parameters.core_level) > dataset.max_unambiguous_lumen_level
    is_ambiguous = has_bright_contents or parameters.rim_px or parameters.radius_px < 2 * parameters.blur_z_px
    if is_ambiguous:
        ray_parameters = replace(ray_parameters, wrong_polarity_probability=0)
    batches = []
    for _ in range(dataset.single_section_window_count if parameters.length_px == 1 else dataset.window_count):
        sample_window = sample_wide_examples if rng.random() < dataset.wide_probability else sample_refinement_examples
        batches.append(sample_window(truth, rng, ray_parameters))
    return batches


def _render_truth(
    parameters: PhantomParameters, rng: np.random.Generator, dataset: SyntheticDatasetParameters
) -> GroundTruthVolume:
    phantom = make_phantom(parameters)
    image = phantom.image
    augmentation_probability = (
        dataset.packed_augmentation_probability if parameters.has_packed_neighbors else dataset.augmentation_probability
    )
    if rng.random() < augmentation_probability:
        image = augment_image(image, parameters.radius_px, rng)
    tube = phantom.tube
    if parameters.dye_pattern in (DyePattern.JUNCTIONS, DyePattern.MUSCLE):
        tube = _dilate_dye(phantom, dataset.cell_visibility_px)
    # Interpolation between widely spaced planes also blurs.
    blur_z_px = max(parameters.blur_z_px, parameters.z_step_px / 2)
    return GroundTruthVolume(
        VolumeView(image, parameters.axis, phantom.spacing_px),
        tube,
        phantom.pose,
        has_bright_lumen=parameters.wall_level is not None,
        blur_px=(blur_z_px, parameters.blur_px, parameters.blur_px),
        has_vessel=parameters.brightness > 0,
    )


def _dilate_dye(phantom: Phantom, distance_px: float) -> Tube:
    """Return the phantom's tube with the brightest dye within `distance_px` at each point of its wall."""
    tube = phantom.tube
    section_step_px = float(np.diff(tube.positions_px).max(initial=1))
    angle_step_px = phantom.parameters.midwall_radius_px * tube.angles[1]
    sizes = [2 * round(distance_px / step_px) + 1 for step_px in (section_step_px, angle_step_px)]
    return replace(tube, dye=maximum_filter(tube.dye, sizes, mode=("nearest", "wrap")))
