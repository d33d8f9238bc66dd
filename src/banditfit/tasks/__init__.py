"""Experimental tasks, on which a model can be simulated."""
