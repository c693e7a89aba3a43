"""Estimators that work from recorded beliefs."""

__all__: list[str] = []
