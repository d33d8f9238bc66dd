"""Partial pooling: all subjects in one posterior."""
