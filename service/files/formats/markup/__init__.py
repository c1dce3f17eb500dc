"""XML formats, and their shared streaming parser."""
