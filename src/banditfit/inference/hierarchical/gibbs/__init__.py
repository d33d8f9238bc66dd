"""The hierarchical sampler: Metropolis-within-Gibbs with interweaved population updates."""
