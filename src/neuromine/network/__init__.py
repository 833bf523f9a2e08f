"""Networks as data, and the forward pass."""
