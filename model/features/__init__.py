"""From tokens to the graphs' inputs: windows, candidate phrases and their features."""
