"""Estimating a distribution, and sampling from it."""
