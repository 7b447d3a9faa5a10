"""Measured performance in titled tables and charts, from the statistics of `evaluation`."""
