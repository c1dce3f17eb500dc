"""Code shared by all writers: selecting the keywords to add, and opening the output."""
