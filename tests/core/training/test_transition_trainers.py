import numpy as np
import pytest

from core.solvers.hmm import MarkovChain, compute_expected_counts
from core.training.transitions import TRAINERS, train_baum_welch

TRUE_CHAIN = MarkovChain(np.array([0.6, 0.3, 0.1]), np.array([[0.8, 0.15, 0.05], [0.1, 0.6, 0.3], [0.3, 0.1, 0.6]]))


def sample_emission_costs(noise_sd):
    rng = np.random.default_rng(0)
    states = [rng.choice(3, 400, p=TRUE_CHAIN.initial)]
    for _ in range(30):
        states.append((rng.random((400, 1)) > TRUE_CHAIN.transition[states[-1]].cumsum(1)).sum(1))
    values = np.stack(states, 1) + rng.normal(0, noise_sd, (400, 31))
    return (values[..., None] - np.arange(3)) ** 2 / (2 * noise_sd**2)


def test_baum_welch_increases_likelihood_and_recovers_transitions_from_noisy_emissions():
    costs = sample_emission_costs(0.5)
    chains = [train_baum_welch(costs, np.random.default_rng(1), iterations) for iterations in (0, 1, 2, 4, 8, 40)]
    assert (np.diff([compute_expected_counts(costs, chain)[2] for chain in chains]) > 0).all()
    assert chains[-1].transition == pytest.approx(TRUE_CHAIN.transition, abs=0.03)


@pytest.mark.parametrize("trainer", TRAINERS)
def test_trainer_recovers_chain_from_low_noise_emissions(trainer):
    chain = TRAINERS[trainer](sample_emission_costs(0.15), np.random.default_rng(1))
    assert chain.transition == pytest.approx(TRUE_CHAIN.transition, abs=0.03)
    assert chain.initial == pytest.approx(TRUE_CHAIN.initial, abs=0.06)
