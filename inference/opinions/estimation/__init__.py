"""The default fit on arrays: its search, its tests and its checks."""
