"""Estimates a table's distribution with a Wasserstein GAN (Chapter 5)."""
