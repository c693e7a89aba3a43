"""Influence networks: construction, generators, structure and graph files."""
