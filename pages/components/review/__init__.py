"""The parts of the Case review page."""
