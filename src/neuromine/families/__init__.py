"""The network families. Each trains in its own way and ends as a `Network`."""
