"""The published methods, each with the parts that only it uses."""
