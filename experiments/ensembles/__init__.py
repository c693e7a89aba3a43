"""Many independent futures of one model."""
