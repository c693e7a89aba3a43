"""The links and sources that would change where a model ends."""
