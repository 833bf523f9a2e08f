"""A model for people to read: as one HTML file, and in a notebook."""
