"""The interfaces: HTTP, files and the command line."""
