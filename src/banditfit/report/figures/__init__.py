"""Figures of fits, comparisons and recoveries, each drawn from the result's tables."""
