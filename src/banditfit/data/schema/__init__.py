"""Stage 2: from a table and its column roles to trials."""
