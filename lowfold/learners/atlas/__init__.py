"""Theorem 3.1's local polynomials on charts, joined by a partition of unity."""
