"""The charts and tables of measured performance."""
