"""From a table of values to the numbers that a network reads."""
