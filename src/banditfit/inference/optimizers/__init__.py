"""Box-constrained minimisers that are independent of the bandit models."""
