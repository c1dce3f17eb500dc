"""BibTeX, and the LaTeX in its values."""
