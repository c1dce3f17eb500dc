"""The PyTorch networks. Serving never imports this package."""
