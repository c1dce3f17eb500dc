"""Suggest subjects from a controlled vocabulary: generate candidates, then score them."""
