"""The encoder, and the sequence networks that it can use."""
