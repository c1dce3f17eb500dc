"""Benchmarks. Run one as a module from the repository root: `python -m benchmarks.speed.files`."""
