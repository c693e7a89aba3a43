"""Advances arrays fast. It knows no particular model, and its names are not public."""
