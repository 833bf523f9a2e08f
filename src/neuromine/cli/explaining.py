"""Commands that say what drives a model."""
