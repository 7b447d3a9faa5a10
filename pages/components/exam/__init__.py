"""The parts of the Exam page."""
