"""Training for the guided design, which recipes name "aided"."""
