"""The comparative study of the published systems: train them, evaluate them, and report."""
