"""Mesa models, and the limits that theory predicts for them."""
