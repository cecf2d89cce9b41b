"""Accuracy and confidence of the default method on each phantom variant: `python -m benchmarks.variant_accuracy`."""

import argparse
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import mannwhitneyu

from benchmarks.markdown_table import print_header, print_row
from core.domain.enums import Appearance
from core.domain.run import RunConfig
from core.domain.segment import TOLERANCE_PX
from core.domain.stack import Stack
from core.measurement.sections import measure_sections
from core.metrics.phantom_score import score_phantom
from core.segmentation.pipeline import find_segment
from core.synthetic.parameters import DyePattern, PhantomParameters, sample_phantom_parameters
from core.synthetic.phantom import make_phantom
from core.synthetic.variants import VARIANTS
from core.utils.arrays import Bools, Floats
from core.utils.errors import NoVesselError

_APPEARANCE_BY_VARIANT = {
    "dark": Appearance.DARK,
    "filled": Appearance.FILLED,
    "lining": Appearance.LINING,
    "perfused": Appearance.FILLED,
}
"""All other variants have a bright wall."""
_OPEN_BORDER_VARIANT = "half"
_SUMMARY_VARIANTS = ("half", "lining", list(VARIANTS)[-1])
"""After each of these, the confidence is evaluated over all variants up to it."""
_SEED_STRIDE = 13
"""The distance between the phantom seeds of one variant. It is fixed, so that a new variant changes no other row."""


@dataclass(frozen=True)
class _PhantomResult:
    coverage: float
    """The fraction of the vessel's length that was found."""
    mean_error_px: float
    is_classified_correctly: bool
    """Whether the segment has the variant's appearance, and its open or closed borders."""
    confidence: Floats
    """(section,)"""
    error_mask: Bools
    """(section,): whether any border point is more than `TOLERANCE_PX` from the true border."""


def sample_variant_parameters(variant_name: str, seed: int) -> PhantomParameters:
    """Return an evenly dyed vessel with moderate clutter, noise and blur, modified by `VARIANTS[variant_name]`."""
    variant_index = list(VARIANTS).index(variant_name)
    rng = np.random.default_rng([seed, variant_index])
    parameters = sample_phantom_parameters(seed * _SEED_STRIDE + variant_index, (30, 60))
    radius_px = rng.uniform(12, 45)
    parameters = replace(
        parameters,
        radius_px=radius_px,
        wall_px=rng.uniform(3.5, 4 + radius_px / 5),
        length_px=max(100, 4 * radius_px),
        margin=rng.uniform(0.4, 0.8),
        aspect_ratio=min(parameters.aspect_ratio, 1.5),
        dye_pattern=DyePattern.EVEN,
        neighbor_count=0,
        deep_transmission=max(parameters.deep_transmission, 0.4),
        photon_count=max(parameters.photon_count, 10),
    )
    return VARIANTS[variant_name](parameters, rng)


def _evaluate_phantom(variant_name: str, seed: int) -> _PhantomResult | None:
    """Render and segment a phantom. Return None if no vessel is found."""
    phantom = make_phantom(sample_variant_parameters(variant_name, seed))
    seed_zyx = phantom.get_seed_voxel() if phantom.parameters.neighbor_count else None
    stack = Stack(phantom.image[None], phantom.spacing_px, "phantom")
    try:
        segment = find_segment(stack, RunConfig().with_seed(seed_zyx))
    except NoVesselError:
        return None
    score = score_phantom(segment, phantom)
    expected_appearance = _APPEARANCE_BY_VARIANT.get(variant_name, Appearance.BRIGHT)
    expects_closed_borders = variant_name != _OPEN_BORDER_VARIANT
    return _PhantomResult(
        coverage=score.coverage,
        mean_error_px=float(score.mean_error_px.mean()),
        is_classified_correctly=segment.appearance == expected_appearance
        and segment.is_closed == expects_closed_borders,
        confidence=measure_sections(segment)["confidence"],
        error_mask=(score.error_px > TOLERANCE_PX).any((1, 2)),
    )


def _print_variant_row(variant_name: str, results: list[_PhantomResult], phantom_count: int) -> None:
    """Those of the `phantom_count` phantoms that are missing from `results` count as a coverage of 0."""
    coverages = [result.coverage for result in results] + [0.0] * (phantom_count - len(results))
    errors_px = [result.mean_error_px for result in results]
    print_row(
        variant_name,
        f"{len(results)} of {phantom_count}",
        sum(result.is_classified_correctly for result in results),
        f"{np.mean(coverages):.0%} ({min(coverages):.0%})",
        f"{np.mean(errors_px):.2f} ({np.median(errors_px):.2f}, {max(errors_px):.2f})",
    )


def _compute_roc_auc(confidence: Floats, error_mask: Bools) -> float:
    """Return the probability that a section in `error_mask` has a lower `confidence` than one outside it."""
    u_statistic = mannwhitneyu(confidence[~error_mask], confidence[error_mask]).statistic
    return u_statistic / error_mask.sum() / (~error_mask).sum()


def _format_confidence_summary(last_variant_name: str, results: list[_PhantomResult]) -> str:
    confidence = np.concatenate([result.confidence for result in results])
    error_mask = np.concatenate([result.error_mask for result in results])
    return (
        f"Up to {last_variant_name}, {error_mask.mean():.0%} of {len(error_mask)} sections "
        f"err by over {TOLERANCE_PX} px somewhere. "
        f"Their confidence predicts that with an AUC of {_compute_roc_auc(confidence, error_mask):.3f}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--phantoms", type=int, default=12, help="the number of phantoms of each variant")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.phantoms)
    print_header("Kind", "Found", "Recognised", "Length found, mean (least)", "Error in px, mean (median, worst)")
    all_results = []
    summaries = []
    for variant_name in VARIANTS:
        outcomes = [_evaluate_phantom(variant_name, seed) for seed in seeds]
        results = [outcome for outcome in outcomes if outcome]
        _print_variant_row(variant_name, results, len(seeds))
        all_results += results
        if variant_name in _SUMMARY_VARIANTS:
            summaries.append(_format_confidence_summary(variant_name, all_results))
    print("", *summaries, sep="\n")


if __name__ == "__main__":
    main()
