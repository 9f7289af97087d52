"""Prediction intervals and quantiles, from held-out errors."""
