"""The queue of papers, and the workers that run the engine on it."""
