"""Training the method of Jones, Essa and Xie 2015: Gaussian emissions of edge strength, then the transition models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from core.domain.checkpoint import Checkpoint
from core.domain.methods import OPTIMAL_SURFACE_HMM
from core.domain.settings import Settings
from core.segmentation.published.axial_centerline import AxialCenterline
from core.segmentation.published.gaussian_emissions import compute_gaussian_cost
from core.segmentation.published.optimal_surface import compute_section_edges, sample_edge_features, solve_surfaces
from core.training.labeled_stack import LabeledStack, collect_runs, has_bright_wall_majority, list_sections
from core.training.transitions import DEFAULT_TRANSITION_PARAMETERS, train_chains
from core.utils.arrays import Floats, subsample_uniformly
from core.utils.progress import Progress, ignore_progress, scale_progress


@dataclass(frozen=True, kw_only=True)
class OssHmmTrainingParameters:
    """The size of the training set, and the limit of the fitted Gaussians."""

    state_count: int = 41
    """The default of `Settings.state_count`."""
    max_section_count: int = 120
    """The limit of the sections that the Gaussians are fitted to."""
    min_edge_std: float = 1e-3
    """The minimum standard deviation of a Gaussian, which keeps the costs finite."""


DEFAULT_OSS_HMM_PARAMETERS = OssHmmTrainingParameters()


def train_oss_hmm(
    labeled_stacks: Sequence[LabeledStack],
    settings: Settings,
    progress: Progress,
    *,
    uses_diffusion: bool,
    parameters: OssHmmTrainingParameters = DEFAULT_OSS_HMM_PARAMETERS,
) -> Checkpoint:
    """The `Trainer` of `OPTIMAL_SURFACE_HMM`.

    The Gaussians are fitted on lines through the true borders. The chains are trained on lines through the optimal
    surfaces, which are the lines that a search decodes.
    """
    state_count = settings.state_count or parameters.state_count
    runs = collect_runs(labeled_stacks, scale_progress(progress, 0, 0.3), uses_diffusion=uses_diffusion)
    has_bright_wall = has_bright_wall_majority(runs)
    sections = subsample_uniformly(list_sections(runs), parameters.max_section_count)
    chain_indices = subsample_uniformly(list(range(len(sections))), DEFAULT_TRANSITION_PARAMETERS.max_section_count)

    true_features = []
    surface_features = []
    for index, (run, section) in enumerate(sections):
        progress(0.3 + 0.6 * index / len(sections), "Collecting edge strengths")
        centerline = replace(run.centerline, has_bright_wall=has_bright_wall)
        transform, edges = compute_section_edges(centerline, section)
        true_rows = np.stack([transform.to_border_rows(border) for border in run.borders[section]])
        true_lines = transform.create_normal_lines(true_rows, settings.rbf_center_count)
        true_features.append(sample_edge_features(edges, state_count, true_lines))
        if index in chain_indices:
            surface_rows = _solve_surface_rows(centerline, section, settings)
            surface_lines = transform.create_normal_lines(surface_rows, settings.rbf_center_count)
            surface_features.append(sample_edge_features(edges, state_count, surface_lines))

    gaussians = np.stack([_fit_gaussians(features, parameters) for features in np.stack(true_features, 1)])
    costs_by_border = list(map(compute_gaussian_cost, np.stack(surface_features, 1), gaussians, strict=True))
    chain_arrays = train_chains(np.stack(costs_by_border, 1), scale_progress(progress, 0.9, 1))
    return Checkpoint(
        method=OPTIMAL_SURFACE_HMM.name,
        arrays={"gaussians": gaussians, **chain_arrays},
        calibration={"bright_wall": has_bright_wall},
    )


def _solve_surface_rows(centerline: AxialCenterline, section: int, settings: Settings) -> Floats:
    """Return the (border, point) rows of the optimal surfaces in `section`, solved with its two neighbors only."""
    window = slice(max(0, section - 1), section + 2)
    window_centerline = replace(
        centerline,
        plane_indices=centerline.plane_indices[window],
        centers=centerline.centers[window],
        radii_px=centerline.radii_px[window],
    )
    solutions = list(solve_surfaces(window_centerline, settings, ignore_progress))
    return solutions[section - window.start].rows


def _fit_gaussians(features: Floats, parameters: OssHmmTrainingParameters) -> Floats:
    """Return (2, 2): the mean and the standard deviation of the foreground, then those of the background.

    `features` is (section, line, state). The foreground is the middle state, which lies on the true border.
    """
    middle_state = features.shape[-1] // 2
    foreground = features[..., middle_state]
    background = np.delete(features, middle_state, -1)
    return np.array(
        [(values.mean(), max(float(values.std()), parameters.min_edge_std)) for values in (foreground, background)]
    )
