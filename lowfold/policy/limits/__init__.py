"""Caps and budgets, and the prices that meet them."""
