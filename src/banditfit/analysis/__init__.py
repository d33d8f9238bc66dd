"""Assembling the tables and records of a fit, a comparison and a recovery study."""
