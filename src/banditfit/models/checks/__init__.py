"""Summaries of behaviour for predictive checks, from which each model selects its own."""
