"""The BayesCog chapter on sampling, and the calibration of our hierarchical model."""
