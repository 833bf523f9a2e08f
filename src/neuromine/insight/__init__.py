"""What a model is worth and what it does, as tables and text."""
