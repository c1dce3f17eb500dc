"""Formats with rows and columns."""
