"""The gradient trainer, and what runs and watches it."""
