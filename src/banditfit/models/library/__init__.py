"""The built-in models, with a file for each family."""
