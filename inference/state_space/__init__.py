"""Filters for a transition and an observation, and the optimiser of their likelihoods."""
