"""Where a model ends, without running it."""
