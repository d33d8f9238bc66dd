"""The simulation studies: plain functions, which the workflow's rules import."""
