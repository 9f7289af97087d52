"""Compares a batch of rows with those that a model learnt from, by summaries stored with it."""
