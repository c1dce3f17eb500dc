"""Merge the spellings of a topic under one name."""
