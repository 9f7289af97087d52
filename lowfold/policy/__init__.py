"""Decision policies from logged data, by doubly robust scores (Chapter 6)."""
