"""When chains are continued, and when they are restarted."""

import numpy as np

from banditfit.inference.mcmc.chains import Chain, sample_until_converged
from banditfit.inference.mcmc.settings import SamplerConfig


def test_a_continuation_is_abandoned_at_the_first_check_after_a_divergence():
    rng = np.random.default_rng(0)
    attempts = []

    def start_chains(sampler):
        has_smaller_steps = sampler.target_accept > SamplerConfig().target_accept

        def sample_block(index):
            diverges = not has_smaller_steps and chains[index].draws == 40
            stats = {
                "n_steps": np.ones(10),
                "energy": rng.normal(size=10),
                "diverging": np.full(10, diverges),
                "reached_max_treedepth": np.zeros(10, bool),
            }
            return {"x": rng.normal(size=10)}, stats

        chains = [Chain(lambda index=index: sample_block(index)) for index in range(4)]
        attempts.append(chains)
        return chains

    assert sample_until_converged(start_chains, SamplerConfig(draws=40)).diagnostics.passed
    assert len(attempts) == 2 and {chain.draws for chain in attempts[0]} == {50}
