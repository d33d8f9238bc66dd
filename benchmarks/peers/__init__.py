"""Third-party samplers, and the hierarchical posteriors on which they are benchmarked."""
