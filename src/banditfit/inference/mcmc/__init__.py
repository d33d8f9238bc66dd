"""Markov chains and their diagnostics. They know nothing of bandits."""
