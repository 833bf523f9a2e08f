"""Decision trees: as a family, and as a way to choose the inputs of any other."""
