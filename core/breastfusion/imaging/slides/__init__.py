"""Whole slides, which are read a part at a time."""
