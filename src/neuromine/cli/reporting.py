"""Commands that write a report."""
