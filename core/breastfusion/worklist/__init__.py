"""The case store, calls, blind reading and the background worker."""
