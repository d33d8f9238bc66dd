"""Per-subject posteriors under fixed priors."""
