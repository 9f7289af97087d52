"""Generates a row a cell at a time, each from a ReLU network that reads the cells before it."""
