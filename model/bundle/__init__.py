"""A model on disk: its manifest, lexicon and thresholds."""
