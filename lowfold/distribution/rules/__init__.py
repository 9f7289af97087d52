"""Finds the rules that every row of a table keeps, and keeps them in generated rows."""
