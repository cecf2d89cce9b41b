import numpy as np
import pytest
import torch

from core.imaging.vesselness import compute_vesselness


def test_compute_vesselness_matches_general_eigensolver():
    matrices = np.random.default_rng(0).normal(0, 0.05, (3000, 3, 3))
    matrices += matrices.mT
    eigenvalues, eigenvectors = np.linalg.eigh(matrices)
    magnitude_order = abs(eigenvalues).argsort(1)
    weakest, middle, strongest = np.take_along_axis(eigenvalues, magnitude_order, 1).T
    plate_term = 1 - np.exp(-2 * (middle / strongest) ** 2)
    blob_term = np.exp(-2 * weakest**2 / abs(middle * strongest))
    structure_term = 1 - np.exp(-50 * (eigenvalues**2).sum(1))
    tube_mask = (middle < 0) & (strongest < 0)
    expected_vesselness = np.where(tube_mask, plate_term * blob_term * structure_term, 0)
    expected_direction = eigenvectors[np.arange(len(matrices)), :, magnitude_order[:, 0]]

    hessian = {(i, j): torch.tensor(matrices[:, i, j]) for i in range(3) for j in range(i, 3)}
    vesselness, direction = compute_vesselness(hessian)

    assert vesselness.numpy() == pytest.approx(expected_vesselness, abs=1e-5)
    assert abs((direction.numpy().T * expected_direction).sum(1))[tube_mask] == pytest.approx(1)
