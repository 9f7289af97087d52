"""Targets that move with time: finding them, testing on the latest rows, and forecasting."""
