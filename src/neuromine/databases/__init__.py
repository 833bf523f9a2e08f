"""Reading sources, writing results, and the store of models."""
