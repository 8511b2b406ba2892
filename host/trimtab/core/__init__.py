"""Typed wrappers on the C core."""
