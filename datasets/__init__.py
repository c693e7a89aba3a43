"""Opinion panels from files."""
