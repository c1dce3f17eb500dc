"""Training for the published systems."""
