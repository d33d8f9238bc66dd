"""Judging fitted models: evidence, comparison, recovery and predictive checks."""
