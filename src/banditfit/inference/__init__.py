"""From a likelihood to estimates."""
