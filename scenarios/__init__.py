"""Short scripts that use only public names."""
