"""Code shared by all readers: opening a file, and mapping a record's fields to roles."""
