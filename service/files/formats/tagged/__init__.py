"""Formats whose lines each start with a tag."""
