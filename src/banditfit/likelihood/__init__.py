"""A model on trials: its likelihood, its trial-level values, and its simulated responses."""
