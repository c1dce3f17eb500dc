"""Run a bundle's graphs: batch, encode, decode and score."""
