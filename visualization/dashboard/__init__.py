"""The Mesa dashboard."""
