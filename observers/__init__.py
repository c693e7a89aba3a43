"""Objects that record a run."""
