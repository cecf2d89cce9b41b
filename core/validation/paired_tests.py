"""Paired t-tests of each method variant against the reference variant."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.stats import ttest_rel

from core.metrics.evaluation import BORDER_NAMES, SCORE_COLUMNS
from core.utils.arrays import Floats
from core.utils.tables import Cell
from core.validation.variants import REFERENCE_VARIANT, VARIANTS

PAIRED_TEST_COLUMNS = ("method", "against", "border", "metric", "paired_by", "pairs", "mean_difference", "t", "p")
_TESTED_METRICS = ("amd_px", "hausdorff_px", "area_overlap_percent")
_MIN_DIFFERENCE_RANGE = 1e-9
"""Differences that span no more than this count as constant, and have no t statistic."""


def run_paired_tests(scores: Floats, subjects: NDArray[np.str_]) -> Iterator[tuple[Cell, ...]]:
    """Yield rows of `PAIRED_TEST_COLUMNS` for (variant, section, border, column) `scores` and (section,) `subjects`.

    The sections of one vessel are not independent, so each test is also run on the subjects' means. A section is
    omitted from a test if either variant has no score for it.
    """
    reference_scores = scores[VARIANTS.index(REFERENCE_VARIANT)]
    for variant, variant_scores in zip(VARIANTS, scores, strict=True):
        if variant is REFERENCE_VARIANT:
            continue
        for (border, border_name), metric in product(enumerate(BORDER_NAMES), _TESTED_METRICS):
            column = SCORE_COLUMNS.index(metric)
            pairs = np.stack([variant_scores[:, border, column], reference_scores[:, border, column]], 1)
            is_complete = np.isfinite(pairs).all(1)
            section_pairs = pairs[is_complete]
            subject_pairs = _average_by_subject(section_pairs, subjects[is_complete])
            key = (variant.label, REFERENCE_VARIANT.label, border_name, metric)
            yield *key, "section", *_run_t_test(section_pairs)
            yield *key, "subject", *_run_t_test(subject_pairs)


def _average_by_subject(pairs: Floats, subjects: NDArray[np.str_]) -> Floats:
    """Reduce (section, 2) `pairs` to (subject, 2) means."""
    means = [pairs[subjects == subject].mean(0) for subject in np.unique(subjects)]
    return np.array(means).reshape(-1, 2)


def _run_t_test(pairs: Floats) -> tuple[int, float, float, float]:
    """Return the number of (pair, 2) `pairs`, their mean difference, t and p. An undefined value is NaN."""
    pair_count = len(pairs)
    differences = pairs[:, 0] - pairs[:, 1]
    mean_difference = float(differences.mean()) if pair_count else np.nan
    if pair_count < 2 or np.ptp(differences) <= _MIN_DIFFERENCE_RANGE:
        return pair_count, mean_difference, np.nan, np.nan
    result = ttest_rel(pairs[:, 0], pairs[:, 1])
    return pair_count, mean_difference, result.statistic, result.pvalue
