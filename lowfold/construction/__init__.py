"""Theorem 3.1's sparse ReLU network, built from samples with no gradient descent."""
