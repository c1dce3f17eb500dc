"""Tokenisation with character offsets, and the rule by which phrases match."""

# A model needs the tokens and stems it was trained on: increment this when they change.
TOKENISER_VERSION = 2
