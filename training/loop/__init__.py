"""The training loop, which runs any system's phases."""
