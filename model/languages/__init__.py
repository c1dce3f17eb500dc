"""Language rules as data, and language identification."""
