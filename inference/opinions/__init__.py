"""Estimators that work from recorded opinions."""

__all__: list[str] = []
