"""Functions that each draw one plot on a pair of axes."""
