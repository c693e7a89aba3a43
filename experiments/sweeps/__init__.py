"""A trial at every point of a grid."""
