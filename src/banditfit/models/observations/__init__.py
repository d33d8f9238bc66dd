"""Observation models: the distribution of a trial's response, given the agent's state."""
