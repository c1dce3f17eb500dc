"""Candidate subjects and their features, from label matches, word vectors and labelled records."""
