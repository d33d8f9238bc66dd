"""Utilities that are independent of the bandit models: errors, threads, progress and files."""
