"""Choosing a model: splits, the search over learners, stacking and the final fit."""
