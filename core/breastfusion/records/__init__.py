"""Results and calls, as plain data."""
