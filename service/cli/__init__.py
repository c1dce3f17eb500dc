"""The `keyphrase` command."""
