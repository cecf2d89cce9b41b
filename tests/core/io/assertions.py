"""Comparing projects and checkpoints by content."""

from dataclasses import asdict

import numpy as np


def assert_checkpoints_equal(actual, expected):
    np.testing.assert_equal(asdict(actual), asdict(expected))


def assert_projects_equal(actual, expected):
    np.testing.assert_equal(asdict(actual), asdict(expected))
    assert actual.stack.image.dtype == expected.stack.image.dtype
