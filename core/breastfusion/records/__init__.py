"""Patients, results, findings and calls, as plain data."""
