"""Reports on a collection of papers: merged topics, their trends and their network."""
