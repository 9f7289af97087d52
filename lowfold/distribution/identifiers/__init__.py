"""Columns that name a person or a thing: finding them, and making up values in their place."""
