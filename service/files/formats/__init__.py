"""One module per file format, and the registry that lists them."""
