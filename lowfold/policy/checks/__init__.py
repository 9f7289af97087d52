"""Holds a log against what the user says of it."""
