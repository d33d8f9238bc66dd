"""Stage 1: from files to one table of cells."""
