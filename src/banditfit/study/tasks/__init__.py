"""Parameter recovery on the standard tasks of the field."""
