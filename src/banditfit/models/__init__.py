"""Model definitions: parameters, priors, learning rules and observation models."""
