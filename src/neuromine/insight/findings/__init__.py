"""What drives a model, found by probing it on real rows."""
