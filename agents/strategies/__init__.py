"""What agents plug in: biases, likelihoods, signals, and ways to learn, share and pool."""
