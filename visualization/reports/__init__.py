"""Results as text, as one HTML page, and as a folder of tables and figures."""
