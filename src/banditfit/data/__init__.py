"""Trials in true time order: reading researchers' files, and checking their design."""
